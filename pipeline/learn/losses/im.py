"""Information maximisation: be sure of each row, yet use every class."""

from torch import Tensor

from pipeline.learn.losses.entropy import entropy


def im(probabilities: Tensor) -> Tensor:
    """IM = mean_i H(p_i) - H(mean_i p_i), for the target's m x K. It lies between -ln K and 0."""
    return entropy(probabilities).mean() - entropy(probabilities.mean(0))
