"""Macenko's stains: the extreme directions in the plane of the tissue's optical density."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from pipeline.stain.concentrations import percentile


def fit_stains(density: Tensor) -> Tensor:
    """Fit B x 2 x 3 unit stains to B x 3 x pixels of tissue."""
    centred = density - density.mean(2, keepdim=True)
    plane = torch.linalg.eigh(centred @ centred.mT).eigenvectors.mT[:, 1:].flip(1)
    plane = torch.where(plane.sum(2, keepdim=True) < 0, -plane, plane)
    along, across = (plane @ density).unbind(1)
    angles = torch.atan2(across, along)
    extremes = torch.stack([-percentile(-angles, 99), percentile(angles, 99)], 1)
    return normalize(torch.stack([extremes.cos(), extremes.sin()], 2) @ plane, dim=2)
