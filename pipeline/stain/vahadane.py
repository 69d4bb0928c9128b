"""Vahadane's stains: sparse non-negative factors of the tissue's optical density."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from pipeline.stain.concentrations import solve
from pipeline.stain.tissue import SAMPLE_PIXELS

PENALTY = 0.1
START = ((0.65, 0.70, 0.29), (0.07, 0.99, 0.11))
# Rounds of (pixels, iterations, momentum): most of the way on a few pixels, then on all. Momentum
# reaches in 34 iterations what the plain alternation reaches in a hundred.
SCHEDULE = ((1024, 24, 0.8), (None, 10, 0.7))
# A reference or a cohort has more pixels than a patch's sample, and is fitted only once.
THOROUGH = ((4096, 40, 0.8), (None, 40, 0.7))


def fit_stains(density: Tensor) -> Tensor:
    """Fit B x 2 x 3 unit stains to B x 3 x pixels of tissue, in alternation with concentrations."""
    start = normalize(torch.tensor(START, device=density.device), dim=1)
    stains = previous = start.expand(len(density), 2, 3)
    for pixels, iterations, momentum in THOROUGH if density.shape[2] > SAMPLE_PIXELS else SCHEDULE:
        sample = density[..., :pixels].contiguous()
        for _ in range(iterations):
            ahead = normalize(stains.lerp(previous, -momentum).relu_(), dim=2)
            previous, stains = stains, _refit(ahead, sample)
    return stains


def _refit(stains: Tensor, density: Tensor) -> Tensor:
    amounts = solve(density, stains, PENALTY)
    overlap = torch.bmm(amounts[:, :1], amounts[:, 1:].mT)[:, 0]
    explained = torch.bmm(amounts, density.mT)
    fitted = list(stains.unbind(1))
    for j in (0, 1):
        direction = explained[:, j].addcmul(overlap, fitted[1 - j], value=-1).relu_()
        length = torch.linalg.vector_norm(direction, dim=1, keepdim=True)
        fitted[j] = torch.where(length > 0, direction / length, fitted[j])
    return torch.stack(fitted, 1)
