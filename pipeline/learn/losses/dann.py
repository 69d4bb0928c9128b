"""Domain adversarial loss (Ganin et al. 2016). It is TVT's global loss too."""

from torch import Tensor, nn

from pipeline.learn.discriminator import discriminator, domain_bce
from pipeline.learn.reversal import Strength, reverse_gradient


class Dann(nn.Module):
    """DANN = mean_i BCE(D(R(f_i))), for features N x D."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.discriminator = discriminator(width, hidden)

    def forward(self, features: Tensor, n: int, strength: Strength) -> Tensor:
        return domain_bce(self.discriminator(reverse_gradient(features, strength)), n).mean()
