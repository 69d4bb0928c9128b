"""Views: seeded variations of a patch, as another lab might have stained and scanned it."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad

from pipeline.config import ViewsConfig
from pipeline.patches.geometry import frame
from pipeline.stain.optical_density import to_density
from pipeline.units import Pixels

# Haematoxylin and eosin as Ruifrok and Johnston measured them, and the direction across both.
_BASIS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [-0.33, -0.08, 0.94]]).T
_GOLDEN = (5**0.5 - 1) / 2


def view_zoom(view: int, config: ViewsConfig) -> float:
    """Return the magnification of a view, counted from 0. The first few already span the range."""
    return float(config.zoom ** (2 * ((0.5 + view * _GOLDEN) % 1) - 1))


def make_view(
    framed: Tensor, seeds: Sequence[Sequence[int]], view: int, config: ViewsConfig, *, fixed: bool
) -> Tensor:
    """Zoom and vary framed images. If `fixed`, they keep their size even when they are reduced."""
    zoom = view_zoom(view, config)
    size = Pixels(min(framed.shape[-2:])) if zoom > 1 or fixed else None
    return vary(frame(framed, size, zoom), seeds, view, config)


def flipped(images: Tensor, way: int) -> Tensor:
    """Give one of the four flips."""
    return images.flip([[], [-1], [-2], [-2, -1]][way % 4])


def vary(images: Tensor, seeds: Sequence[Sequence[int]], view: int, config: ViewsConfig) -> Tensor:
    """Vary B x 3 x H x W float images. The draws depend on each patch's seed and `view` alone."""
    generators = [np.random.default_rng([view, *seed]) for seed in seeds]
    draws = np.stack([generator.uniform(-1, 1, 16) for generator in generators])

    def per_image(values: np.ndarray) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=images.device)

    if config.flip:  # views 2 to 4 are the three flips; 5 to 8 are turned too
        images = flipped(images, view)
        images = images.mT.contiguous() if view % 8 >= 4 else images
    if config.stain:
        gains = np.exp(config.stain * (draws[:, None, :3] + draws[:, 3, None, None]) * 0.7)
        hues = _BASIS + 0.3 * config.stain * draws[:, 4:13].reshape(-1, 3, 3)
        mixing = per_image((hues * gains) @ np.linalg.inv(_BASIS))
        density = torch.bmm(mixing, to_density(images).flatten(2)).relu_()
        images = density.neg_().exp_().mul_(255).view(images.shape)
    if config.saturation:
        colour = per_image(1 + config.saturation * draws[:, 13])[:, None, None, None]
        images = images.mean(1, keepdim=True).lerp(images, colour).clamp_(0, 255)
    if config.blur:  # half of the patches are blurred, and half sharpened by an unsharp mask
        focus = config.blur * draws[:, 14]
        blurred = _blur(
            images, per_image(np.where(focus > 0, focus, 0.8)), math.ceil(2 * config.blur)
        )
        images = images.lerp(blurred, per_image(np.where(focus > 0, 1, focus))[:, None, None, None])
    if config.noise:  # in half of the patches
        grain = np.zeros((len(images), 1, *images.shape[-2:]), np.float32)
        for own, generator, share in zip(grain, generators, draws[:, 15], strict=True):
            if share > 0:  # drawing is most of what the host does for a view, while a GPU waits
                generator.standard_normal(dtype=np.float32, out=own)
                own *= config.noise
                own *= share
        images = images + torch.from_numpy(grain).to(images.device)
    return images.clamp(0, 255)


def _blur(images: Tensor, sigmas: Tensor, radius: int) -> Tensor:
    offsets = torch.arange(-radius, radius + 1, device=images.device)
    kernels = (-0.5 * (offsets / sigmas[:, None].clamp(min=0.01)) ** 2).softmax(1)
    kernels = kernels.repeat_interleave(3, 0)[:, None]
    planes = pad(images, [radius] * 4, mode="replicate").flatten(0, 1)[None]
    for kernel in (kernels[:, :, None], kernels[..., None]):
        planes = conv2d(planes, kernel, groups=len(kernels))
    return planes.reshape(images.shape)
