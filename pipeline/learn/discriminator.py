"""The network that tells the source from the target, and its loss."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits


def discriminator(width: int, hidden: int, outputs: int = 1) -> nn.Sequential:
    return nn.Sequential(
        *(nn.Linear(width, hidden), nn.ReLU(), nn.Dropout()),
        *(nn.Linear(hidden, hidden), nn.ReLU(), nn.Dropout()),
        nn.Linear(hidden, outputs),
    )


def domain_bce(logits: Tensor, n: int) -> Tensor:
    """Return the BCE of each of N x ... logits, with label 1 for the first n rows, the source's."""
    is_source = torch.zeros_like(logits)
    is_source[:n] = 1
    return binary_cross_entropy_with_logits(logits, is_source, reduction="none")
