"""Reading a slide through OpenSlide."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pipeline.errors import HistoshiftError
from pipeline.units import MPP_RANGE

LEVEL_TOLERANCE = 1.02  # a level at 4.0003 serves a request for 4
# One error ruins a handle, so threads share none.
_own = threading.local()


class UnreadableError(Exception):
    """A slide, or a part of it, that OpenSlide cannot read."""


def _openslide() -> Any:
    try:
        import openslide
    except ImportError:
        raise HistoshiftError(
            "Reading slides needs OpenSlide. In a checkout, run: pip install '.[slides]'"
        ) from None
    return openslide


def handle(path: Path) -> Any:
    """Return this thread's open slide."""
    openslide = _openslide()
    try:
        state = path.stat()
        key = path, state.st_mtime_ns, state.st_size
        if getattr(_own, "key", None) != key:
            _own.slide, _own.key = openslide.OpenSlide(path), key
    except (OSError, openslide.OpenSlideError) as error:
        raise UnreadableError(f"OpenSlide cannot open it ({error})") from None
    return _own.slide


def stated_mpp(slide: Any) -> tuple[float, float] | None:
    """Return microns a pixel across and down, unless absent or absurd, as 72 dpi is."""
    with suppress(KeyError, ValueError):
        x, y = (float(slide.properties[f"openslide.mpp-{axis}"]) for axis in "xy")
        if MPP_RANGE[0] <= min(x, y) and max(x, y) <= MPP_RANGE[1]:
            return x, y
    return None


def bounds(slide: Any) -> tuple[int, int, int, int]:
    """Return the scanned area's corner and size. QuPath crops to it only if all four are stated."""
    with suppress(KeyError, ValueError):
        names = ("x", "y", "width", "height")
        x, y, width, height = (int(slide.properties[f"openslide.bounds-{name}"]) for name in names)
        return x, y, width, height
    return 0, 0, slide.dimensions[0], slide.dimensions[1]


def _level(slide: Any, downsample: float) -> int:
    """Return the coarsest level that is fine enough."""
    return int(slide.get_best_level_for_downsample(downsample * LEVEL_TOLERANCE))


def read_region(
    path: Path, corner: tuple[float, float], extent: tuple[float, float], size: tuple[int, int]
) -> np.ndarray:
    """Read `extent` level-0 pixels from `corner`, as RGB of `size`. Unscanned areas are glass."""
    slide = handle(path)
    wanted = min(length / pixels for length, pixels in zip(extent, size, strict=True))
    level = _level(slide, wanted)
    lengths = [max(1, round(length / slide.level_downsamples[level])) for length in extent]
    try:
        region = slide.read_region((round(corner[0]), round(corner[1])), level, lengths)
    except _openslide().OpenSlideError as error:
        _own.key = None
        raise UnreadableError(str(error)) from None
    image = Image.new(
        "RGB", region.size, f"#{slide.properties.get('openslide.background-color', 'FFFFFF')}"
    )
    image.paste(region, mask=region)
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3))


def read_grid(
    path: Path,
    corner: tuple[float, float],
    cell: tuple[float, float],
    shape: tuple[int, int],
    side: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Read rows x columns cells, each reduced to `side` pixels, a bounded piece at a time.

    Also return which cells cannot be read. Those are white.
    """
    picture = np.full((shape[0] * side, shape[1] * side, 3), 255, np.uint8)
    lost = np.zeros(shape, bool)
    slide = handle(path)
    coarsest = slide.level_downsamples[_level(slide, min(cell) / side)]
    most = max(1, int(2048 * coarsest / max(cell)))
    pieces = [(0, 0, *shape)]
    while pieces:
        top, left, rows, columns = pieces.pop()
        if max(rows, columns) <= most:
            with suppress(UnreadableError):
                picture[top * side : (top + rows) * side, left * side : (left + columns) * side] = (
                    read_region(
                        path,
                        (corner[0] + left * cell[0], corner[1] + top * cell[1]),
                        (columns * cell[0], rows * cell[1]),
                        (columns * side, rows * side),
                    )
                )
                continue
        if rows == columns == 1:
            lost[top, left] = True
        elif rows >= columns:
            pieces += [
                (top, left, rows // 2, columns),
                (top + rows // 2, left, rows - rows // 2, columns),
            ]
        else:
            pieces += [
                (top, left, rows, columns // 2),
                (top, left + columns // 2, rows, columns - columns // 2),
            ]
    return picture, lost
