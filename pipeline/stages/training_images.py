"""The images of an end-to-end step: stored, framed, and flipped or varied."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from pipeline.config import ViewsConfig
from pipeline.learn.batches import Draw
from pipeline.patches.geometry import frame
from pipeline.runtime.device import upload
from pipeline.runtime.team import Team
from pipeline.spec import FeatureSpec
from pipeline.stain.pixel_store import PixelStore
from pipeline.stain.views import flipped, make_view

SOURCE, TARGET = 0, 1


@dataclass(frozen=True)
class TrainingImages:
    stores: Sequence[PixelStore]  # by domain, as `rows` are
    rows: Sequence[np.ndarray]  # the store's row for each row that trains
    spec: FeatureSpec
    interpolation: str
    views: ViewsConfig
    team: Team

    def plain(self, domain: int, at: int) -> Tensor:
        store, row = self.stores[domain], self.rows[domain][at]
        images = upload(store[row][None], self.team.device)
        return frame(images, self.spec.size, self.spec.zoom(store.mpp(row)), self.interpolation)[0]

    def varied(self, domain: int, at: int, lot: int) -> Tensor:
        """The source takes a new view each time, where the config has views. Both take flips."""
        image, view = self.plain(domain, at), lot % self.views.count
        if domain == SOURCE and view:
            return make_view(image[None], [[lot]], view, self.views, fixed=bool(self.spec.size))[0]
        return flipped(image, lot // self.views.count) if self.views.flip else image

    def load(self, draws: Sequence[Draw]) -> Iterator[list[Tensor]]:
        """Yield this process's share of each step."""
        for step in range(len(draws[0].rows)):
            picks = [
                (domain, at, lot)
                for domain, (rows, lots) in enumerate(draws)
                for at, lot in zip(rows[step].tolist(), lots[step].tolist(), strict=True)
            ]
            yield [self.varied(*pick) for pick in picks[self.team.rank :: self.team.size]]
