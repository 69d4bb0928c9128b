"""What a cache holds, in either store. docs/formats.md is the prose of this file."""

import hashlib
import json
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PositiveInt

from pipeline.classes import MAX_CLASSES
from pipeline.slides.records import Slide, Tile
from pipeline.spec import FeatureSpec, Record, Stage, StainFit, difference
from pipeline.stored import DIGEST_BYTES, Stored

type Columns = Mapping[str, Sequence[Any] | np.ndarray]  # the names, `mpp` and any `xy`
NAMES = ("paths", "labels", "groups")
CHECKSUMS = "checksums"
_INCIDENTAL = {
    "input",
    "root",
    "weights",
    "device",
    "block_rows",
    "tile",
    "slides",
    "shards",
    "counts",
    "finished",
}


class Status(IntEnum):
    OK = 0
    BARE = 1  # too little tissue to fit stains on: encoded as it came
    UNREADABLE = 2  # its features are NaN


class Counts(Record):
    """What `info` shows, so that it need read no array."""

    bare: int = 0
    unreadable: int = 0
    labels: dict[str, int] = {}  # the commonest
    groups: int = 0

    @classmethod
    def of(cls, labels: Sequence[str], groups: Sequence[str], status: np.ndarray) -> Self:
        return cls(
            bare=int(np.count_nonzero(status == Status.BARE)),
            unreadable=int(np.count_nonzero(status == Status.UNREADABLE)),
            labels=dict(sorted(Counter(filter(None, labels)).most_common(MAX_CLASSES))),
            groups=len(set(groups) - {""}),
        )


class Header(Stored):
    FORMAT = "histoshift cache"
    VERSION = 1

    spec: FeatureSpec
    rows: PositiveInt
    block_rows: PositiveInt  # every array is chunked, and checksummed, by this many rows
    widths: dict[Stage, PositiveInt]
    main_stages: tuple[Stage, ...]  # what `.features` joins
    views: Annotated[int, Field(ge=1, le=64)]
    variations: dict[str, Any]  # the settings behind views 2 and up
    listing: str  # a hash of the paths, labels, groups and scales
    input: str  # what the user named
    root: str  # where `paths` started from
    weights: str | None  # the file that held the encoder's weights
    device: str
    precision: str
    stains: dict[str, StainFit | None]  # by group; "" is the cohort, or the rows with no group
    tile: Tile = Tile()  # what a slide is cut into, to be like these patches
    slides: dict[str, Slide] = {}
    shards: PositiveInt = 1
    counts: Counts = Counts()
    finished: bool = False

    def differs_from(self, other: Self) -> tuple[str, Any, Any] | None:
        """Return the first field by which the two would hold different rows."""
        return difference(self, other, _INCIDENTAL)

    def makes_rows_as(self, other: Self) -> bool:
        """Tell whether one image, under the same stains, has the same features in both."""
        return not difference(
            self, other, _INCIDENTAL | {"rows", "listing", "stains", "main_stages"}
        )

    @property
    def block_count(self) -> int:
        return -(-self.rows // self.block_rows)

    def block(self, number: int) -> range:
        return range(self.rows)[number * self.block_rows : (number + 1) * self.block_rows]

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
        return [
            *NAMES,
            "mpp",
            *(["xy"] if self.slides else []),
            "status",
            "digests",
            *self.feature_arrays,
        ]


@dataclass(frozen=True)
class Block:
    """The results for consecutive rows."""

    rows: range
    features: dict[str, np.ndarray]  # by array name
    status: np.ndarray
    digests: np.ndarray

    @classmethod
    def blank(cls, rows: range, widths: Mapping[str, int]) -> Self:
        """Start a block in which every row is unreadable."""
        return cls(
            rows,
            {
                name: np.full((len(rows), width), np.nan, np.float32)
                for name, width in widths.items()
            },
            np.full(len(rows), Status.UNREADABLE, np.uint8),
            np.zeros((len(rows), DIGEST_BYTES), np.uint8),
        )

    def put(self, at: np.ndarray | slice, joined: np.ndarray) -> None:
        """Set some rows, from every feature array side by side."""
        ends = np.cumsum([array.shape[1] for array in self.features.values()])
        for array, values in zip(self.features.values(), np.hsplit(joined, ends), strict=False):
            array[at] = values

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


def block_rows(rows: int, shards: int = 1) -> int:
    return min(256 if rows <= 100_000 else 1024, max(1, rows // shards))


def listing_hash(columns: Columns) -> str:
    plain = {
        name: one.tolist() if isinstance(one, np.ndarray) else one for name, one in columns.items()
    }
    return hashlib.sha256(json.dumps(plain).encode()).hexdigest()


def checksum(values: np.ndarray) -> int:
    if values.dtype.kind == "T":
        return zlib.crc32("\0".join(values.tolist()).encode())
    return zlib.crc32(np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data)
