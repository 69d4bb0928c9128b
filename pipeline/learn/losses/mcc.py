"""Minimum class confusion (Jin et al. 2020)."""

from torch import Tensor

from pipeline.learn.losses.entropy import certainty_weights


def mcc(logits: Tensor, temperature: float) -> Tensor:
    """MCC = 1 - trace(C) / K, for the target's logits, m x K.

    y = softmax(z / T), and C_jk = sum_i w_i y_ij y_ik with each row divided by its sum.
    """
    y = (logits / temperature).softmax(1)
    confusion = (certainty_weights(y)[:, None] * y).T @ y
    return 1 - (confusion.diagonal() / confusion.sum(1).clamp(min=1e-12)).mean()
