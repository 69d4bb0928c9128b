"""Information maximisation: be sure of each row, yet use every class."""

from torch import Tensor

from pipeline.learn.losses.entropy import entropy


def im(probabilities: Tensor, mix: Tensor | None = None) -> Tensor:
    """IM = mean_i H(p_i) - H(q), with q = mean_i p_i, for the target's m x K.

    That is least when q is even. Given a `mix`, it is least when q is that mix instead:
    sum_k q_k ln(K mix_k) is subtracted, which is 0 for an even one.
    """
    mean = probabilities.mean(0)
    loss = entropy(probabilities).mean() - entropy(mean)
    return loss if mix is None else loss - mean @ (len(mix) * mix).log()
