"""Beer-Lambert: stains add up in optical density, not in RGB."""

import torch
from torch import Tensor


def to_density(rgb: Tensor) -> Tensor:
    """Return max(-ln(I / 255), 1e-6) for 8-bit intensities I, with 0 taken as 1."""
    return rgb.to(torch.float32, copy=True).clamp_(min=1).div_(255).log_().neg_().clamp_(min=1e-6)


def to_rgb(density: Tensor) -> Tensor:
    """Return 255 exp(-density), truncated to 8 bits as StainTools does."""
    # The small addition keeps a round trip exact where float32 lands just under a whole number.
    return density.neg().exp_().mul_(255).add_(1e-3).clamp_(max=255).to(torch.uint8)
