"""Flagging patches that are unlike any class of the source."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

# As multiples of the target's median. Another lab's patches are all somewhat unlike the source's.
LEAST_LIKENESS = 0.4
MOST_REMOTENESS = 1.5


class Familiarity(nn.Module):
    """A patch is unfamiliar if it points towards no class's centre, or lies far from them all."""

    centres: Tensor
    radii: Tensor
    shift: Tensor
    limits: Tensor

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(classes, width))
        self.register_buffer("radii", torch.ones(classes))
        self.register_buffer("shift", torch.zeros(width))
        self.register_buffer("limits", torch.zeros(2))

    def forward(self, whitened: Tensor) -> Tensor:
        likeness, remoteness = self.measure(whitened)
        return (likeness < self.limits[0]) | (remoteness > self.limits[1])

    def measure(self, whitened: Tensor) -> tuple[Tensor, Tensor]:
        rows = whitened - self.shift
        likeness = (normalize(rows) @ normalize(self.centres).T).amax(1)
        return likeness, (torch.cdist(rows, self.centres) / self.radii).amin(1)

    @classmethod
    def fit(
        cls, centres: Tensor, source: Tensor, labels: Tensor, target: Tensor, mix: Tensor
    ) -> Self:
        """Fit on whitened rows of both domains, given the target's estimated mix of classes."""
        made = cls(centres.shape[1], len(centres))
        made.centres, made.shift = centres.clone(), target.mean(0) - mix @ centres
        distances = (source - centres[labels]).norm(dim=1)
        # One typical patch is added to each class, so that a class of one has a radius too.
        totals = labels.bincount(distances) + distances.mean()
        made.radii = (totals / (labels.bincount() + 1)).clamp(min=1e-6)
        likeness, remoteness = made.measure(target)
        made.limits = torch.stack(
            [LEAST_LIKENESS * likeness.median(), MOST_REMOTENESS * remoteness.median()]
        )
        return made
