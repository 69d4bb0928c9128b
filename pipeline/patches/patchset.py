"""A PatchSet lists an input's patches. It holds their names, and reads pixels only on request."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

from pipeline.errors import HistoshiftError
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
    archive: tuple[zipfile.ZipFile, list[zipfile.ZipInfo]] | None = None  # and each row's member
    lines: list[int] | None = None  # each patch's line, if a manifest listed them

    def __len__(self) -> int:
        return len(self.paths)

    def describe(self, row: int) -> str:
        """Say where the user finds this patch."""
        line = f"line {self.lines[row]} of " if self.lines else ""
        return f"{self.paths[row]} ({line}{self.origin})"

    def read(self, row: int) -> bytes:
        """Return the patch's file, undecoded."""
        if self.archive is None:
            path = self.root / self.paths[row]
            self._check_size(row, path.stat().st_size)
            return path.read_bytes()
        archive, members = self.archive
        self._check_size(row, members[row].file_size)
        with archive.open(members[row]) as file:
            return file.read(members[row].file_size + 1)  # bounded, yet far enough to check the CRC

    def _check_size(self, row: int, size: int) -> None:
        if size > MAX_FILE_BYTES:
            raise HistoshiftError(
                f"{self.describe(row)} is {size >> 20:,} MiB, too large for a patch (the limit is "
                f"{MAX_FILE_BYTES >> 20} MiB). Cut it into patches first, or leave it out."
            )
