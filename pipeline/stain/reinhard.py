"""Reinhard's colour transfer: match the mean and deviation of L, a and b."""

import torch
from torch import Tensor

from pipeline.stain.colour import from_lab, to_lab
from pipeline.stain.optical_density import to_density

MIN_DEVIATION = 0.5  # below it a channel is noise, as a and b are in a grey image


class Reinhard:
    def describe(self, tissue: Tensor, rgb: Tensor) -> tuple[Tensor, Tensor]:
        deviation, mean = torch.std_mean(to_lab(rgb), dim=2, correction=0)
        return torch.cat([mean, deviation], 1), deviation.amin(1) > MIN_DEVIATION

    def separate(self, rgb: Tensor, density: Tensor, fits: Tensor) -> Tensor:
        return (to_lab(rgb) - fits[:, :3, None]) / fits[:, 3:, None]

    def complete(self, described: Tensor, separated: Tensor) -> tuple[Tensor, Tensor]:
        return described, described.isfinite().all(1)

    def remix(self, separated: Tensor, fits: Tensor, reference: Tensor) -> Tensor:
        return to_density(from_lab(separated * reference[3:, None] + reference[:3, None]))
