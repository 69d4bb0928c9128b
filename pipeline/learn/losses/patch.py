"""TVT's local loss (Yang et al. 2023). Its discriminator is in `encoders/tvt.py`."""

from torch import Tensor

from pipeline.learn.discriminator import domain_bce


def patch(logits: Tensor, n: int) -> Tensor:
    """PATCH = mean BCE of the logits D(R(key)), which are N x heads x patches."""
    return domain_bce(logits, n).mean()
