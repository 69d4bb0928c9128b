"""What caches and runs keep of slides. A tile is known by its slide and its top-left corner."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from pipeline.spec import Record
from pipeline.tables import rows_by_value
from pipeline.units import MicronsPerPixel, Pixels

DEFAULT_MPP = MicronsPerPixel(0.5)


class Tile(Record):
    """A typical patch of the source, which slides are cut to match."""

    side: Annotated[Pixels, Field(ge=1, le=4096)] = Pixels(224)
    mpp: Annotated[MicronsPerPixel, Field(gt=0)] | None = None


class Slide(Record):
    """Lengths are in level-0 pixels, as (x, y). Other tools' features leave some unknown."""

    status: Literal["ok", "partial", "empty", "failed"] = "ok"
    reason: str = ""
    size: tuple[PositiveInt, PositiveInt] | None = None
    mpp: tuple[PositiveFloat, PositiveFloat] | None = None
    tile: tuple[PositiveFloat, PositiveFloat] = (1, 1)
    bounds: tuple[int, int] = (0, 0)  # the corner that QuPath counts from
    in_microns: bool = False  # STAMP's coordinates, where the slide's scale is not known


type Slides = Mapping[str, Slide]


def tile_key(slide: str, x: object, y: object) -> str:
    return f"{slide} at {x},{y}"


def keys(paths: Sequence[str], xy: np.ndarray | None) -> Sequence[str]:
    """Name each row: a patch by its path, and a tile by its slide and corner."""
    if xy is None:
        return paths
    return [tile_key(path, x, y) for path, (x, y) in zip(paths, xy.tolist(), strict=True)]


def axes(slides: Slides) -> tuple[str, ...]:
    """Name the columns that place a tile. Patches have none."""
    if any(slide.in_microns for slide in slides.values()):
        return "x_um", "y_um"
    return ("x", "y") if slides else ()


def outcomes(slides: Slides, paths: Sequence[str], readable: np.ndarray) -> dict[str, Slide]:
    """Give each slide its final status, now that its tiles have been read."""
    result = dict(slides)
    for name, rows in rows_by_value(paths).items() if slides else ():
        if lost := int(np.count_nonzero(~readable[rows])):
            status = "partial" if lost < len(rows) else "failed"
            reason = f"{lost:,} of {len(rows):,} tiles cannot be read"
            result[name] = slides[name].model_copy(update={"status": status, "reason": reason})
    return result


def faults(slides: Slides) -> list[str]:
    return [
        f"{name}: {slide.status}, as {slide.reason}."
        for name, slide in slides.items()
        if slide.status != "ok"
    ]


def summary(slides: Slides) -> dict[str, dict[str, str]]:
    return {
        name: {"status": slide.status, "reason": slide.reason} for name, slide in slides.items()
    }
