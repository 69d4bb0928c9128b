"""From any layout of pixels that Pillow opens to 8-bit RGB. What is ambiguous is a ValueError."""

from itertools import islice
from typing import Any

import numpy as np
from PIL import Image, ImageOps, ImageSequence
from PIL import TiffImagePlugin as tiff

_WHITE_IS_ZERO = 0  # a value of TIFF's photometric tag
_SIGNED = 2  # and of its sample format


def to_rgb(image: Image.Image) -> np.ndarray:
    tags: Any = getattr(image, "tag_v2", {})
    if _SIGNED in tags.get(tiff.SAMPLEFORMAT, ()):  # Pillow reads 8 such bits as unsigned
        raise ValueError("signed pixels have no agreed white; save it with unsigned ones")
    deep = 16 in tags.get(tiff.BITSPERSAMPLE, ()) or any(
        ";16" in str(one.args) for one in getattr(image, "tile", ())
    )
    if isinstance(image, tiff.TiffImageFile) and len(image.getbands()) == 1:
        pixels = _from_pages(image)
    else:
        pixels = _one_page(image)
    if deep and pixels.max() < 16:
        raise ValueError(
            "it has 16 bits and uses 12 bits or fewer, so its white is not known; save it with 8"
        )
    return pixels


def _from_pages(image: tiff.TiffImageFile) -> np.ndarray:
    """Read a grey TIFF. ImageJ and OME save a colour image as three grey pages."""
    notes, size = str(image.tag_v2.get(tiff.IMAGEDESCRIPTION)), image.size
    # Pillow turns 8-bit pixels the right way up itself, and leaves 16-bit ones.
    inverted = (
        image.mode.startswith("I;16")
        and image.tag_v2.get(tiff.PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO
    )
    planes = [
        _one_page(page.copy())
        for page in islice(ImageSequence.Iterator(image), 4)
        if page.size == size
    ]
    if len(planes) == 3 and ("channels=3" in notes or 'SizeC="3"' in notes):
        return np.stack([plane[..., 0] for plane in planes], -1)
    if len(planes) > 1:
        raise ValueError("it is a stack of grey pages; save it as one RGB image")
    return ~planes[0] if inverted else planes[0]


def _one_page(image: Image.Image) -> np.ndarray:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode in ("F", "I"):
        raise ValueError("32-bit pixels have no agreed white; save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):  # Pillow would clip these; it scales 16-bit colour itself
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        glass = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(glass, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
