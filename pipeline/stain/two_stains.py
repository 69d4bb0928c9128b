"""Normalising by separating two stains and mixing them again in the reference's colours."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from pipeline.stain.concentrations import percentile, solve
from pipeline.stain.optical_density import to_density

# With one stain only, a fit splits its noise in two, and scaling that up would invent nuclei.
MIN_SPREAD = math.radians(1.5)  # of the pixels' hues; real H&E patches show 1.8 to 6 degrees
MIN_STRENGTH = 0.05


@dataclass(frozen=True)
class TwoStains:
    fit_stains: Callable[[Tensor], Tensor]

    def describe(self, tissue: Tensor, rgb: Tensor) -> tuple[Tensor, Tensor]:
        sample = to_density(tissue)
        stains = self.fit_stains(sample)
        swapped = stains[:, :1, :1] < stains[:, 1:, :1]  # haematoxylin absorbs more red
        stains = torch.where(swapped, stains.flip(1), stains)
        return stains.flatten(1), _spread(sample[..., :4096]) > MIN_SPREAD

    def separate(self, rgb: Tensor, density: Tensor, fits: Tensor) -> Tensor:
        return solve(density, fits[:, :6].reshape(-1, 2, 3))

    def complete(self, described: Tensor, separated: Tensor) -> tuple[Tensor, Tensor]:
        strength = percentile(separated, 99).clamp(min=1e-3)
        return torch.cat([described, strength], 1), strength.amin(1) > MIN_STRENGTH

    def remix(self, separated: Tensor, fits: Tensor, reference: Tensor) -> Tensor:
        gain = reference[6:] / fits[:, 6:]
        return torch.bmm(reference[:6].reshape(2, 3).T * gain[:, None], separated)


def _spread(density: Tensor) -> Tensor:
    """Return the root mean square angle between the pixels and their mean direction."""
    mean = torch.nn.functional.normalize(density.mean(2), dim=1)
    along = torch.bmm(mean[:, None], density).square().sum((1, 2))
    return (density.square().sum((1, 2)) / along - 1).relu().sqrt()
