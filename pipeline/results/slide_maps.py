"""A slide's classes, and the model's confidence, painted over its thumbnail."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pipeline.errors import HistoshiftError
from pipeline.results.palette import colours
from pipeline.results.predictions import Predictions
from pipeline.slides import reader

SIDE, _CELLS = 1600, 32
_OPACITY, _LINE, _LEGEND_WIDTH = 165, 26, 240


def draw_maps(
    predictions: Predictions, name: str, rows: Sequence[int], file: Path
) -> tuple[Image.Image, Image.Image]:
    """Return the class map and the confidence map. If `file` is gone, the ground is white."""
    from matplotlib import colormaps

    assert predictions.xy is not None
    slide, xy, chances = (
        predictions.slides[name],
        predictions.xy[list(rows)],
        predictions.probabilities[list(rows)],
    )
    extent = np.array(slide.size or xy.max(0) + slide.tile, float)
    scale = SIDE / extent.max()
    ground = _thumbnail(file, slide.size, np.maximum(1, np.rint(extent * scale)).astype(int))
    boxes = np.rint(np.hstack([xy, xy + slide.tile]) * scale).astype(int)

    def painted(fills: np.ndarray, names: Sequence[str], keys: np.ndarray) -> Image.Image:
        layer = np.zeros((ground.height, ground.width, 4), np.uint8)
        for (left, top, right, bottom), fill in zip(
            boxes.clip(0).tolist(), fills.tolist(), strict=True
        ):
            layer[top : max(bottom, top + 1), left : max(right, left + 1)] = *fill, _OPACITY
        return _with_legend(Image.alpha_composite(ground, Image.fromarray(layer)), names, keys)

    def sureness(values: np.ndarray) -> np.ndarray:
        least = 1 / len(predictions.classes)
        return np.asarray(colormaps["viridis"]((values - least) / (1 - least), bytes=True))[:, :3]

    hues, levels = (
        colours(len(predictions.classes)),
        np.linspace(1, 1 / len(predictions.classes), 6),
    )
    return (
        painted(hues[chances.argmax(1)], predictions.classes, hues),
        painted(sureness(chances.max(1)), [f"{one:.0%} sure" for one in levels], sureness(levels)),
    )


def _thumbnail(file: Path, full_size: tuple[int, int] | None, size: np.ndarray) -> Image.Image:
    width, height = size.tolist()
    with suppress(reader.UnreadableError, HistoshiftError):
        if full_size and reader.handle(file).dimensions == full_size:
            cell, side = max(full_size) / _CELLS, SIDE // _CELLS
            picture = reader.read_grid(
                file, (0, 0), (cell, cell), (-(-height // side), -(-width // side)), side
            )[0]
            # In grey, so that the stains' own colours are not taken for a class's.
            return Image.fromarray(picture[:height, :width]).convert("L").convert("RGBA")
    return Image.new("RGBA", (width, height), "white")


def _with_legend(picture: Image.Image, names: Sequence[str], keys: np.ndarray) -> Image.Image:
    """The legend goes to the right, so the map still starts at the slide's own corner."""
    shown = list(zip(names, keys.tolist(), strict=True))[: SIDE // _LINE - 1]
    whole = Image.new(
        "RGB",
        (picture.width + _LEGEND_WIDTH, max(picture.height, _LINE * (len(shown) + 1))),
        "white",
    )
    whole.paste(picture)
    pen, font, left = ImageDraw.Draw(whole, "RGBA"), ImageFont.load_default(18), picture.width + 14
    for at, (name, colour) in enumerate(shown):
        top = 14 + at * _LINE
        pen.rectangle((left, top, left + 18, top + 18), (*colour, 220))
        pen.text((left + 28, top + 9), " ".join(name.split()), "black", font, anchor="lm")
    return whole
