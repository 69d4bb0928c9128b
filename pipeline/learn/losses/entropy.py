"""Entropy, and the row weights that MCC and CDAN take from it."""

import torch
from torch import Tensor


def entropy(probabilities: Tensor) -> Tensor:
    """H(p) = -sum_k p_k ln p_k over the last axis, with 0 ln 0 = 0 and a finite gradient there."""
    floor = torch.finfo(probabilities.dtype).tiny
    return -(probabilities * probabilities.clamp(min=floor).log()).sum(-1)


def certainty_weights(probabilities: Tensor) -> Tensor:
    """w_i = sg(1 + exp(-H(p_i))), scaled to mean 1."""
    weights = 1 + (-entropy(probabilities.detach())).exp()
    return weights / weights.mean()
