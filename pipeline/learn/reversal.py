"""Gradient reversal, by which one backward pass trains a discriminator and its adversary."""

import math

from torch import Tensor

type Strength = float | Tensor  # a tensor, where a recorded CUDA graph must see it change


def reverse_gradient(x: Tensor, strength: Strength) -> Tensor:
    """Return `x`, through which gradients pass back multiplied by -strength."""
    return x.detach() - strength * (x - x.detach())


def reversal_strength(done: float) -> float:
    """a = 2 / (1 + exp(-10 q)) - 1, where q is the fraction of training done."""
    return 2 / (1 + math.exp(-10 * done)) - 1
