"""Labels for tiles that were cut earlier: from a table, or from a folder of annotations."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from pipeline.errors import HistoshiftError, some
from pipeline.slides import annotations, reader
from pipeline.slides.detect import SLIDE_SUFFIXES, TIFF_SUFFIXES
from pipeline.slides.names import stem_of
from pipeline.slides.records import Slide, Slides
from pipeline.tables import read_table, rows_by_value

_COLUMNS = ("path", "label", "group", "x", "y")
_OTHER_NAMES = ("slide", "slide_id", "filename")  # for `path`, as other tools' tables have it


def tile_labels(
    source: Path, slides: Slides, paths: Sequence[str], xy: np.ndarray
) -> tuple[list[str], list[str]]:
    """Return each tile's label and group, or "".

    A table's rows label whole slides; or single tiles, where they have `x` and `y`.
    """
    if not source.exists():
        raise HistoshiftError(f"{source} does not exist. Check the path.")
    labels, groups = np.full(len(paths), "", object), np.full(len(paths), "", object)
    rows = rows_by_value(paths)
    if source.is_dir() or source.name.lower().endswith(annotations.SUFFIXES):
        for name, own in rows.items():
            file = annotations.file_for(name, source if source.is_dir() else source.parent)
            if source.is_file() and len(rows) == 1:
                file = source
            if file and (source.is_dir() or file == source):
                if slides[name].in_microns:
                    raise HistoshiftError(
                        f"{name} has its coordinates in microns, and {file} in pixels. Give --mpp."
                    )
                labels[own] = annotations.label_tiles(
                    file, _with_bounds(slides[name], file), xy[own]
                )
    else:
        _from_table(source, rows, paths, xy, labels, groups)
    return list(labels), list(groups)


def _from_table(
    source: Path,
    rows: dict[str, list[int]],
    paths: Sequence[str],
    xy: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
) -> None:
    by_stem, places = rows_by_value(map(stem_of, rows)), None
    names = list(rows)
    lines: dict[object, int] = {}
    with source.open("rb") as file:
        for line, row in read_table(file, source, _COLUMNS, _OTHER_NAMES):
            given = row["path"].replace("\\", "/")
            found = (
                [given] if given in rows else [names[at] for at in by_stem.get(stem_of(given), ())]
            )
            if len(found) > 1:
                raise HistoshiftError(
                    f"Line {line} of {source} could mean {some(found)}. Give the whole path."
                )
            if not found:
                continue
            own, corner = rows[found[0]], None
            if row["x"] or row["y"]:
                corner = _corner(row["x"], row["y"], f"Line {line} of {source}")
                places = places or {
                    (path, *one): at
                    for at, (path, one) in enumerate(zip(paths, xy.tolist(), strict=True))
                }
                own = [places[key]] if (key := (found[0], *corner)) in places else []
            if (first := lines.setdefault((found[0], corner), line)) != line:
                raise HistoshiftError(
                    f"Line {line} of {source} lists {given} again, after line {first}. Delete one."
                )
            labels[own], groups[own] = row["label"], row["group"]


def _corner(x: str, y: str, where: str) -> tuple[int, int]:
    try:
        return round(float(x)), round(float(y))
    except (ValueError, OverflowError):
        raise HistoshiftError(
            f"{where} has '{x}' and '{y}' as x and y. Give whole numbers."
        ) from None


def _with_bounds(slide: Slide, drawn: Path) -> Slide:
    """Other tools do not store where QuPath counts from. A slide beside its annotations tells."""
    if slide.bounds == (0, 0):
        stem = drawn.name.lower().rpartition(".geojson")[0]
        for suffix in (*SLIDE_SUFFIXES, *TIFF_SUFFIXES):
            with suppress(reader.UnreadableError):
                if (file := drawn.with_name(stem_of(drawn.name[: len(stem)]) + suffix)).is_file():
                    return slide.model_copy(
                        update={"bounds": reader.bounds(reader.handle(file))[:2]}
                    )
    return slide
