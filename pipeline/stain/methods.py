"""The steps that every stain method shares: sample the tissue, fit, recolour, spare the glass."""

from collections.abc import Callable, Sequence
from typing import Protocol

import torch
from torch import Tensor

from pipeline.spec import StainFit, StainSpec
from pipeline.stain import macenko, vahadane
from pipeline.stain.optical_density import to_density, to_rgb
from pipeline.stain.reinhard import Reinhard
from pipeline.stain.tissue import keep_glass, sample_tissue
from pipeline.stain.two_stains import TwoStains


class Method(Protocol):
    """Pixels are B x 3 x count. A fit is a row of numbers, as `StainFit` describes."""

    def describe(self, tissue: Tensor, rgb: Tensor) -> tuple[Tensor, Tensor]:
        """Begin each image's fit, from a sample of its tissue. Say which fits are usable."""

    def separate(self, rgb: Tensor, density: Tensor, fits: Tensor) -> Tensor:
        """Express the pixels in the terms of a fit, which need only be begun."""

    def complete(self, described: Tensor, separated: Tensor) -> tuple[Tensor, Tensor]:
        """Finish each fit, from all of its image. Say which fits are usable."""

    def remix(self, separated: Tensor, fits: Tensor, reference: Tensor) -> Tensor:
        """Return the normalised optical density."""


METHODS: dict[str, Method] = {
    "vahadane": TwoStains(vahadane.fit_stains),
    "macenko": TwoStains(macenko.fit_stains),
    "reinhard": Reinhard(),
}
_CACHED_PIXELS = 1 << 18  # on the CPU, passes over more than this wait for memory
type Normalise = Callable[
    [Tensor, StainSpec, Sequence[StainFit | None] | None], tuple[Tensor, Tensor]
]


def normalise(
    images: Tensor, spec: StainSpec, shared: Sequence[StainFit | None] | None = None
) -> tuple[Tensor, Tensor]:
    """Normalise B x 3 x H x W uint8 images. Also return which were too bare, and left as they were.

    `shared` gives each image the fit of its group or cohort. Without it, each is fitted on itself.
    """
    rgb = images.flatten(2)
    tissue, bare = sample_tissue(rgb)
    if spec.method == "none":
        return images, bare
    method = METHODS[spec.method]
    if shared is None:
        fits, usable = method.describe(tissue, rgb)
    else:
        fits = torch.tensor([fit or spec.reference for fit in shared], device=rgb.device)
        usable = torch.tensor([fit is not None for fit in shared], device=rgb.device)
    bare |= ~usable
    reference, result = torch.tensor(spec.reference, device=rgb.device), torch.empty_like(rgb)
    count = max(1, _CACHED_PIXELS // rgb.shape[2]) if rgb.is_cpu else len(rgb)
    for part in (slice(start, start + count) for start in range(0, len(rgb), count)):
        density, own = to_density(rgb[part]), fits[part]
        separated = method.separate(rgb[part], density, own)
        if shared is None:
            own, usable = method.complete(own, separated)
            bare[part] |= ~usable
        result[part] = to_rgb(keep_glass(density, method.remix(separated, own, reference)))
    return unless_bare(bare, rgb, result).view(images.shape), bare


def unless_bare(bare: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """Return `after`, with the bare images as they were `before`. `where` is slow on bytes."""
    undo = bare.to(torch.uint8).view(-1, *[1] * (after.ndim - 1))
    return after.add_((before - after).mul_(undo))


def fit_one(method: str, tissue: Tensor, rgb: Tensor) -> StainFit | None:
    """Return a fit to store, of 1 x 3 x count pixels, or None if they show no two stains."""
    chosen = METHODS[method]
    described, sound = chosen.describe(tissue, rgb)
    fits, usable = chosen.complete(described, chosen.separate(rgb, to_density(rgb), described))
    return tuple(round(number, 4) for number in fits[0].tolist()) if sound & usable else None
