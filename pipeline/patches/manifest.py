"""CSV manifests: `path`, and optionally `label`, `group` and `mpp`."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO

from pipeline.errors import HistoshiftError
from pipeline.patches.patchset import PatchSet
from pipeline.tables import read_table, write_table
from pipeline.units import MPP_RANGE, MicronsPerPixel

COLUMNS = ("path", "label", "group", "mpp")


def read_manifest(
    file: IO[bytes], origin: Path, root: Path, exists: Callable[[str], bool] | None
) -> PatchSet:
    """List a manifest's patches. With `exists`, every one of them must be there."""
    lines: dict[str, int] = {}
    patches = PatchSet(origin, root, [], [], [], [], lines=[])
    assert patches.lines is not None
    for line, row in read_table(file, origin, COLUMNS):
        where = f"Line {line} of {origin}"
        path = row["path"].replace("\\", "/")
        if not path:
            raise HistoshiftError(f"{where} has no path. Fill it in, or delete the row.")
        place = os.path.join(root, path)  # pathlib would be most of the time that a row takes
        if (first := lines.setdefault(os.path.abspath(place), line)) != line:
            raise HistoshiftError(f"{where} lists {path} again, after line {first}. Delete one.")
        if "\0" in path or (exists and not exists(place)):
            raise HistoshiftError(
                f"{where} names {path}, but there is no such file. A path is absolute, or "
                f"relative to the manifest's folder, {root.absolute()}."
            )
        patches.paths.append(path)
        patches.labels.append(row["label"])
        patches.groups.append(row["group"])
        stated = row["mpp"].casefold() not in ("", "na", "n/a", "nan")  # as R and pandas save none
        patches.mpp.append(parse_mpp(row["mpp"], where) if stated else None)
        patches.lines.append(line)
    return patches


def parse_mpp(text: str, where: str) -> MicronsPerPixel:
    try:
        value = float(text.replace(",", "."))  # no scale is in the thousands, so a comma is a point
    except ValueError:
        value = math.nan
    if not MPP_RANGE[0] <= value <= MPP_RANGE[1]:
        raise HistoshiftError(
            f"{where} gives '{text}' as microns a pixel. Give a number from {MPP_RANGE[0]} to "
            f"{MPP_RANGE[1]:g}; a 20x scan is about 0.5."
        )
    return MicronsPerPixel(value)


def write_manifest(path: Path, patches: PatchSet, names: dict[int, str]) -> None:
    """Write the rows in `names`, each under its new name."""
    rows = (
        (name, patches.labels[row], patches.groups[row], patches.mpp[row])
        for row, name in names.items()
    )
    write_table(path, COLUMNS, rows)
