"""Features from elsewhere, listed and ready to be copied into a cache."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from pipeline.slides.records import Slide, Tile
from pipeline.spec import UNKNOWN, FeatureSpec, Stage, StainSpec
from pipeline.stored import Stored

ORIGIN = "histoshift-features.json"


class Origin(Stored):
    """What made the features. `convert` leaves it in the folders that it writes."""

    FORMAT = "histoshift feature origin"
    VERSION = 1

    spec: FeatureSpec
    widths: dict[Stage, int]
    tile: Tile = Tile()

    @classmethod
    def foreign(cls, encoder: str | None, width: int) -> Self:
        spec = FeatureSpec(
            encoder=encoder or UNKNOWN,
            weights_sha256="",
            stages=(4,),
            size=None,
            mpp=None,
            mean=(0, 0, 0),
            std=(1, 1, 1),
            stain=StainSpec(method="none", scope="patch", reference=()),
        )
        return cls(spec=spec, widths={4: width})


@dataclass(frozen=True)
class Features:
    origin: Origin
    paths: list[str]
    labels: list[str]
    groups: list[str]
    parts: Callable[[], Iterator[np.ndarray]]  # the rows in order, some at a time
    xy: np.ndarray | None = None
    slides: dict[str, Slide] = field(default_factory=dict)
