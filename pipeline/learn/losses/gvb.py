"""The adversarial loss of GVB-GD (Cui et al. 2020), which CHATTY takes over."""

import torch
from torch import Tensor, nn

from pipeline.learn.discriminator import discriminator, domain_bce
from pipeline.learn.losses.entropy import entropy
from pipeline.learn.reversal import Strength, reverse_gradient


class Gvb(nn.Module):
    """GVB = mean_b sum_i u_bi BCE(o_i - e_i) / 2, where (o_i, e_i) = D(R(mean_b p_bi)).

    p_bi is row i's prediction through bridge b. u_bi = exp(-R(H(p_bi))), divided by its detached
    sum over the row's domain.
    """

    def __init__(self, classes: int, hidden: int) -> None:
        super().__init__()
        self.discriminator = discriminator(classes, hidden, outputs=2)

    def forward(self, probabilities: Tensor, n: int, strength: Strength) -> tuple[Tensor, Tensor]:
        """Take bridges x N x K probabilities. Return the loss, and the discriminator's bridge e."""
        o, e = self.discriminator(reverse_gradient(probabilities.mean(0), strength)).unbind(1)
        u = (-reverse_gradient(entropy(probabilities), strength)).exp()
        shares = [one / one.detach().sum(1, keepdim=True) for one in (u[:, :n], u[:, n:])]
        return 0.5 * (torch.cat(shares, 1).mean(0) * domain_bce(o - e, n)).sum(), e
