"""GVB's penalty, which makes a bridge vanish as training goes on."""

from torch import Tensor


def bridge(outputs: Tensor) -> Tensor:
    """BRIDGE = mean |b|, over all entries of all N rows."""
    return outputs.abs().mean()
