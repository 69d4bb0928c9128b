"""Minimum class confusion (Jin et al. 2020)."""

from torch import Tensor

from pipeline.learn.losses.entropy import certainty_weights


def mcc(logits: Tensor, temperature: float, mix: Tensor | None = None) -> Tensor:
    """MCC = 1 - trace(C) / K, for the target's logits, m x K; given a `mix`, 1 - sum_k mix_k C_kk.

    y = softmax(z / T), and C_jk = sum_i w_i y_ij y_ik with each row divided by its sum.
    """
    y = (logits / temperature).softmax(1)
    confusion = (certainty_weights(y)[:, None] * y).T @ y
    unconfused = confusion.diagonal() / confusion.sum(1).clamp(min=1e-12)
    return 1 - (unconfused.mean() if mix is None else unconfused @ mix)
