"""A numbered grid of patches, for a person to label."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

_SIDE, _CAPTION, _GAP, _COLUMNS = 224, 30, 8, 10


def draw_sheet(path: Path, patches: Sequence[np.ndarray]) -> None:
    """Save a PNG of `patches`, numbered from 1."""
    columns = min(_COLUMNS, len(patches))
    width, height = _SIDE + _GAP, _SIDE + _CAPTION + _GAP
    sheet = Image.new(
        "RGB", (columns * width + _GAP, math.ceil(len(patches) / columns) * height), "white"
    )
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(20)
    for at, pixels in enumerate(patches):
        x, y = _GAP + at % columns * width, at // columns * height + _CAPTION
        sheet.paste(ImageOps.pad(Image.fromarray(pixels), (_SIDE, _SIDE), color="white"), (x, y))
        pen.rectangle((x - 1, y - 1, x + _SIDE, y + _SIDE), outline="grey")
        pen.text((x, y - 5), str(at + 1), "black", font, anchor="ls")
    sheet.save(path, "PNG")
