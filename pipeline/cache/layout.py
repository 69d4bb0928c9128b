"""What a cache holds, in either store. docs/formats.md is the prose of this file."""

import zlib
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
from pydantic import PositiveInt

from pipeline.spec import FeatureSpec, Stage, StainFit, difference
from pipeline.stored import Stored

NAMES = ("paths", "labels", "groups")
CHECKSUMS = "checksums"


class Status(IntEnum):
    OK = 0
    BARE = 1  # too little tissue to fit stains on: encoded as it came
    UNREADABLE = 2  # its features are NaN


class Header(Stored):
    FORMAT = "histoshift cache"
    VERSION = 1

    spec: FeatureSpec
    rows: PositiveInt
    block_rows: PositiveInt  # every array is chunked, and checksummed, by this many rows
    widths: dict[Stage, PositiveInt]
    main_stages: tuple[Stage, ...]  # what `.features` joins
    views: PositiveInt
    variations: dict[str, Any]  # the settings behind views 2 and up
    listing: str  # a hash of the paths, labels, groups and scales
    input: str  # what the user named
    root: str  # where `paths` started from
    weights: str | None  # the file that held the encoder's weights
    device: str
    precision: str
    stains: dict[str, StainFit | None]  # by group; "" is the cohort, or the rows with no group
    finished: bool = False

    def differs_from(self, other: Self) -> tuple[str, Any, Any] | None:
        """Return the first field by which the two would hold different rows."""
        return difference(self, other, {"input", "root", "weights", "device", "finished"})

    @property
    def blocks(self) -> list[range]:
        starts = range(0, self.rows, self.block_rows)
        return [range(start, min(start + self.block_rows, self.rows)) for start in starts]

    @property
    def feature_arrays(self) -> dict[str, int]:
        """Give each feature array's name and width."""
        return {
            feature_array(view, stage): width
            for view in range(self.views)
            for stage, width in sorted(self.widths.items())
        }

    @property
    def arrays(self) -> list[str]:
        """List the arrays in the order of the checksum table's columns."""
        return [*NAMES, "mpp", "status", "digests", *self.feature_arrays]


@dataclass(frozen=True)
class Block:
    """The results for consecutive rows."""

    rows: range
    features: dict[str, np.ndarray]  # by array name
    status: np.ndarray
    digests: np.ndarray

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(
            range(parts[0].rows.start, parts[-1].rows.stop),
            {
                name: np.concatenate([one.features[name] for one in parts])
                for name in parts[0].features
            },
            np.concatenate([part.status for part in parts]),
            np.concatenate([part.digests for part in parts]),
        )


def feature_array(view: int, stage: int) -> str:
    return f"features/view{view + 1}/stage{stage}"


def checksum(values: np.ndarray) -> int:
    if values.dtype.kind == "T":
        return zlib.crc32("\0".join(values.tolist()).encode())
    return zlib.crc32(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)
