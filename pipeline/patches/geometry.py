"""Bringing patches to the scale and size that a spec asks for."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from pipeline.units import Pixels

MIN_SIDE = 32  # what a CNN's last stage needs
MAX_SIDE = 1024  # of a patch kept at its own scale; the centre of a larger one is used


def frame(
    images: Tensor, size: Pixels | None, zoom: float | None, interpolation: str = "bilinear"
) -> Tensor:
    """Scale B x 3 x H x W images by `zoom`, then take the central square of side `size`.

    Without `zoom`, the short side is scaled to `size`. Without `size`, the whole patch is kept.
    A patch that falls short is mirrored at its edges, since padding would look like glass.
    """
    height, width = images.shape[-2:]
    if zoom is None:
        zoom = size / min(height, width) if size else 1.0
    sides = [size or min(max(round(side * zoom), MIN_SIDE), MAX_SIDE) for side in (height, width)]
    # Crop first, so that a long strip or a large zoom costs no more than its result.
    needed = [max(1, round(side / zoom)) for side in sides]
    images = _centre(images.float(), min(height, needed[0]), min(width, needed[1]))
    scaled = [
        side if have == need else max(1, round(have * zoom))
        for side, have, need in zip(sides, images.shape[-2:], needed, strict=True)
    ]
    if scaled != list(images.shape[-2:]):
        images = interpolate(images, scaled, mode=interpolation, antialias=True).clamp_(0, 255)
    return _centre(images, *sides)


def _centre(images: Tensor, height: int, width: int) -> Tensor:
    for axis, want in ((-2, height), (-1, width)):
        have = images.shape[axis]
        start = (have - want) // 2
        if want <= have:
            images = images.narrow(axis, start, want)
        else:
            place = torch.arange(start, start + want, device=images.device) % (2 * have)
            images = images.index_select(axis, torch.minimum(place, 2 * have - 1 - place))
    return images
