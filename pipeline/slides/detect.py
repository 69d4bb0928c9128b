"""Telling a slide from a patch, without OpenSlide."""

from pathlib import Path
from typing import Literal

from PIL.TiffImagePlugin import IMAGELENGTH, IMAGEWIDTH, TILEWIDTH, ImageFileDirectory_v2

SLIDE_SUFFIXES = (
    ".svs",
    ".ndpi",
    ".mrxs",
    ".scn",
    ".vms",
    ".vmu",
    ".bif",
    ".czi",
    ".svslide",
    ".dcm",
)
TIFF_SUFFIXES = (".tif", ".tiff")
LARGEST_TILED_PATCH = 1024


def tiff_kind(path: Path) -> Literal["slide", "patch", "unclear"]:
    """A slide is stored in tiles, and is larger than a patch would be. A patch has no tiles."""
    try:
        with path.open("rb") as file:
            start = file.read(16)
            tags = ImageFileDirectory_v2(start if 43 in start[2:4] else start[:8])  # 43: BigTIFF
            file.seek(tags.next)
            tags.load(file)
            large = max(tags[IMAGEWIDTH], tags[IMAGELENGTH]) > LARGEST_TILED_PATCH
    except Exception:  # whatever is wrong with it is reported when it is read
        return "unclear"
    if TILEWIDTH not in tags:
        return "patch"
    return "slide" if large else "unclear"
