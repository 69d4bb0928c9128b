"""From patches to blocks of features: the pass that `extract` and `predict` share."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from pipeline.cache.layout import Block, Status, feature_array
from pipeline.cache.salvage import Salvage
from pipeline.config import ViewsConfig
from pipeline.encoders.encoder import Encoder
from pipeline.errors import HistoshiftError
from pipeline.patches.decode import current_digest
from pipeline.patches.geometry import frame
from pipeline.patches.stacks import Stack
from pipeline.runtime.device import true_float32
from pipeline.runtime.progress import progress
from pipeline.runtime.workers import Crew, in_parallel
from pipeline.spec import FeatureSpec
from pipeline.stain.batches import Batch, NormalisedPatches
from pipeline.stain.views import make_view


@dataclass(frozen=True)
class Encoding:
    source: NormalisedPatches
    spec: FeatureSpec
    encoder: Encoder
    views: ViewsConfig | None = None  # None: the patch itself, and no other
    salvage: Salvage | None = None

    def blocks(self, wanted: Sequence[range]) -> Iterator[Block]:
        """Yield a Block for each range of rows, in order."""
        device, total = self.encoder.device, sum(map(len, wanted))
        # Helpers would decode the rows that are salvaged, too.
        crew = Crew.on(device, 0 if self.salvage else total)
        size = crew.rows
        tasks = [rows[at : at + size] for rows in wanted for at in range(0, len(rows), size)]
        title = f"Encoding {self.source.patches.origin.name}"
        with (
            true_float32(),
            progress(title, total, "patches") as advance,
            closing(self.source.ahead(tasks, crew)) as decoded,
            closing(
                in_parallel(self._encode, zip(tasks, decoded, strict=True), device, crew.workers)
            ) as results,
        ):
            for rows in wanted:
                parts = []
                for part in islice(results, -(-len(rows) // size)):
                    parts.append(part)
                    advance(len(part.rows))
                yield Block.join(parts)

    def _encode(self, task: tuple[range, list[Stack]]) -> Block:
        rows, ready = task
        widths = {
            feature_array(view, stage): width
            for view in range(self.views.count if self.views else 1)
            for stage, width in self.encoder.widths.items()
        }
        block = Block.blank(rows, widths)
        wanted = [row for row in rows if not self._salvaged(block, row)]
        for batch in self.source.batches(wanted, ready):
            at = np.array([patch.row for patch in batch.patches]) - rows.start
            block.digests[at] = [list(patch.digest) for patch in batch.patches]
            if batch.images is None:
                continue
            joined = self._features(batch, batch.images)
            if not (finite := np.isfinite(joined).all(1)).all():
                raise HistoshiftError(
                    f"{self.source.patches.describe(rows[at[finite.argmin()]])} gave features that "
                    "are not finite. Check that the weights are those of a trained encoder."
                )
            block.put(at, joined)
            block.status[at] = np.where(batch.bare.cpu().numpy(), Status.BARE, Status.OK)
        return block

    def _salvaged(self, block: Block, row: int) -> bool:
        if self.salvage is None:
            return False
        patches = self.source.patches
        origin = current_digest(patches, row), self.source.fit(row), patches.mpp[row]
        return self.salvage.fill(block, row - block.rows.start, origin)

    def _features(self, batch: Batch, images: Tensor) -> np.ndarray:
        """Return every stage of every view side by side, so that one copy leaves the device."""
        spec, zoom = self.spec, self.spec.zoom(self.source.patches.mpp[batch.patches[0].row])

        def work(part: slice) -> np.ndarray:
            framed = frame(images[part], spec.size, zoom, self.encoder.preprocessing.interpolation)
            pooled = self.encoder(framed)
            if self.views and self.views.count > 1:
                seeds = batch.seeds[part].tolist()
                for view in range(1, self.views.count):
                    pooled += self.encoder(
                        make_view(framed, seeds, view, self.views, fixed=bool(spec.size))
                    )
            return torch.cat(pooled, 1).cpu().numpy()

        return np.concatenate([*self.source.room.parts(work, len(images), images[0, 0].numel())])
