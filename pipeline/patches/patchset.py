"""A PatchSet lists an input's patches. It holds their names, and reads pixels only on request."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from pipeline.errors import HistoshiftError
from pipeline.slides import records
from pipeline.slides.records import Slides
from pipeline.units import MicronsPerPixel

MAX_FILE_BYTES = 256 << 20


@dataclass(frozen=True)
class PatchSet:
    origin: Path  # what the user named
    root: Path  # the folder, or the folder in a zip, that `paths` start from
    paths: list[str]
    labels: list[str]  # "" where there is none, as in `groups`
    groups: list[str]
    mpp: list[MicronsPerPixel | None]
    members: list[zipfile.ZipInfo] | None = None  # each row's, if `origin` is a zip
    lines: list[int] | None = None  # each patch's line, if a manifest listed them
    # Where the rows are tiles, each path names a slide.
    slides: Slides = field(default_factory=dict)
    xy: np.ndarray | None = None
    tile_side: int = 0

    def __len__(self) -> int:
        return len(self.paths)

    @cached_property
    def keys(self) -> Sequence[str]:
        return records.keys(self.paths, self.xy)

    def take(self, rows: Sequence[int]) -> Self:
        """Return these rows alone."""
        columns = ("paths", "labels", "groups", "mpp", "members", "lines")
        whole = {name: getattr(self, name) for name in columns}
        taken: dict[str, Any] = {
            name: own and [own[row] for row in rows] for name, own in whole.items()
        }
        return replace(self, **taken, xy=None if self.xy is None else self.xy[list(rows)])

    def parcel(self, rows: Sequence[int]) -> Self:
        """Return these rows for another process, without the slides that they do not need."""
        part = self.take(rows)
        return replace(part, slides={one: self.slides[one] for one in part.paths if self.slides})

    def describe(self, row: int) -> str:
        """Say where the user finds this patch."""
        line = f"line {self.lines[row]} of " if self.lines else ""
        return f"{self.keys[row]} ({line}{self.origin})"

    def read(self, row: int) -> bytes:
        """Return the patch's file, undecoded."""
        if self.members is None:
            path = self.root / self.paths[row]
            if not path.is_file():  # a device or a pipe might never end
                raise FileNotFoundError("there is no such file")
            self._check_size(row, path.stat().st_size)
            return path.read_bytes()
        member = self.members[row]
        self._check_size(row, member.file_size)
        with open_zip(self.origin).open(member) as file:
            return file.read(member.file_size + 1)  # bounded, yet far enough to check the CRC

    def _check_size(self, row: int, size: int) -> None:
        if size > MAX_FILE_BYTES:
            raise HistoshiftError(
                f"{self.describe(row)} is {size >> 20:,} MiB, too large for a patch (the limit is "
                f"{MAX_FILE_BYTES >> 20} MiB). Cut it into patches first, or leave it out."
            )


def open_zip(path: Path) -> zipfile.ZipFile:
    state = path.stat()
    return _open_zip(path, state.st_ino, state.st_mtime_ns, state.st_size)


@lru_cache(4)
def _open_zip(path: Path, *_version: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)
