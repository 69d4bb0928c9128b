"""From a patch's file to 8-bit RGB pixels."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np
from PIL import Image, UnidentifiedImageError

from pipeline.errors import HistoshiftError
from pipeline.patches.patchset import PatchSet
from pipeline.patches.pixel_formats import to_rgb
from pipeline.slides.reader import UnreadableError, read_region
from pipeline.stored import digest_of

MAX_SIDE = 4096
STAIN_TAG = "histoshift-stains"  # the PNG text in which `normalize` says what it did
NO_PIXELS = np.empty((0, 0, 3), np.uint8)
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")


@dataclass(frozen=True)
class Patch:
    row: int
    digest: bytes  # of the file, or of a tile's pixels
    pixels: np.ndarray  # H x W x 3 uint8; empty if there is a fault
    stain_tag: str | None = None
    fault: str | None = None  # why the file is unreadable


def current_digest(patches: PatchSet, row: int) -> bytes:
    """Return the digest that `decode` would give now."""
    if patches.slides:
        return decode(patches, row).digest
    try:
        return digest_of(patches.read(row))
    except Exception:  # as in `decode`
        return digest_of(b"")


def decode(patches: PatchSet, row: int) -> Patch:
    """Read one patch. A damaged file gives a Patch with a fault; an oversized one is refused."""
    if patches.slides:
        return _decode_tile(patches, row)
    data = b""
    try:
        data = patches.read(row)
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            if image.width * image.height > MAX_SIDE**2:
                raise Image.DecompressionBombError
            return Patch(row, digest_of(data), to_rgb(image), image.info.get(STAIN_TAG))
    except Image.DecompressionBombError:
        raise HistoshiftError(
            f"{patches.describe(row)} is too large for a patch: the limit is {MAX_SIDE} x "
            f"{MAX_SIDE} pixels. Cut it into patches, or save it as a tiled TIFF and give "
            "it as a slide."
        ) from None
    except (HistoshiftError, MemoryError):
        raise
    except UnidentifiedImageError:
        fault = "it is not an image that Pillow can open" if data else "the file is empty"
    except Exception as error:  # damaged bytes make Pillow and zipfile raise errors of many kinds
        fault = str(error) or type(error).__name__
    return Patch(row, digest_of(data), NO_PIXELS, fault=fault)


def _decode_tile(patches: PatchSet, row: int) -> Patch:
    assert patches.xy is not None
    name, side = patches.paths[row], patches.tile_side
    try:
        corner = tuple(patches.xy[row].tolist())
        pixels = read_region(patches.root / name, corner, patches.slides[name].tile, (side, side))
    except UnreadableError as error:
        return Patch(row, digest_of(b""), NO_PIXELS, fault=str(error))
    return Patch(row, digest_of(pixels.tobytes()), pixels)


def first_readable(patches: PatchSet, preferred: Iterable[int] = ()) -> Patch:
    for row in chain(preferred, range(len(patches))):
        if not (patch := decode(patches, row)).fault:
            return patch
    raise HistoshiftError(
        f"No image in {patches.origin} can be read. The first is {describe_fault(patches, 0)}. "
        "Copy or export them again."
    )


def describe_fault(patches: PatchSet, row: int) -> str:
    return f"{patches.keys[row]} ({decode(patches, row).fault})"
