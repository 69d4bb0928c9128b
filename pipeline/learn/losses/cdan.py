"""Conditional domain adversarial loss (Long et al. 2018)."""

import torch
from torch import Tensor, nn

from pipeline.learn.discriminator import discriminator, domain_bce
from pipeline.learn.losses.entropy import certainty_weights
from pipeline.learn.reversal import Strength, reverse_gradient

MAX_OUTER_WIDTH = 4096
RANDOM_WIDTH = 1024


class Cdan(nn.Module):
    """CDAN = mean_i BCE(D(R(h_i))), with label 1 for the source and 0 for the target.

    h_i is the outer product of sg(p_i) and f_i. Where that is too wide, it is
    (f_i Rf) * (sg(p_i) Rp) / sqrt(1024), with Rf and Rp drawn once.
    """

    random_features: Tensor | None
    random_classes: Tensor | None

    def __init__(self, width: int, classes: int, hidden: int, entropy_weights: bool) -> None:
        super().__init__()
        self.entropy_weights = entropy_weights
        wide = width * classes > MAX_OUTER_WIDTH
        self.register_buffer("random_features", torch.randn(width, RANDOM_WIDTH) if wide else None)
        self.register_buffer("random_classes", torch.randn(classes, RANDOM_WIDTH) if wide else None)
        self.discriminator = discriminator(RANDOM_WIDTH if wide else width * classes, hidden)

    def forward(
        self, features: Tensor, probabilities: Tensor, n: int, strength: Strength
    ) -> Tensor:
        """Take features N x D and probabilities N x K. `strength` is that of the reversal."""
        f, p = reverse_gradient(features, strength), probabilities.detach()
        if self.random_features is None or self.random_classes is None:
            joint = (p[:, :, None] * f[:, None]).flatten(1)
        else:
            joint = (f @ self.random_features) * (p @ self.random_classes) / RANDOM_WIDTH**0.5
        losses = domain_bce(self.discriminator(joint)[:, 0], n)
        return (losses * certainty_weights(p) if self.entropy_weights else losses).mean()
