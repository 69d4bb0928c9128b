"""Beer-Lambert: stains add up in optical density, not in RGB."""

import math

from torch import Tensor

_WHITE = math.log(255) + 1e-6


def to_density(rgb: Tensor) -> Tensor:
    """Return -ln(I / 255) + 1e-6 for 8-bit intensities I, with 0 taken as 1."""
    return rgb.clamp(min=1).float().log_().neg_().add_(_WHITE)


def to_rgb(density: Tensor) -> Tensor:
    """Return 255 exp(-density), truncated to 8 bits as StainTools does. It overwrites its input."""
    # The small excess keeps a round trip exact where float32 lands just under a whole number.
    light = density.mul_(-math.log2(math.e)).add_(math.log2(255.002)).exp2_()
    return light.clamp_(max=255).int().byte()  # on the CPU, two casts are faster than one
