"""CHATTY's transport loss (arXiv 2304.09623)."""

from torch import Tensor

PUBLISHED_PAIRS = 32 * 31  # the published weight is for N = 32


def transport(first: Tensor, second: Tensor) -> Tensor:
    """TRANSPORT = |sum over i != j of (t1_i . t2_j + t2_i . t1_j)| * 992 / (N (N - 1)).

    t1 and t2 are the two bridges' outputs, N x K.
    """
    across = first.sum(0) @ second.sum(0) - (first * second).sum()
    return 2 * across.abs() * PUBLISHED_PAIRS / (len(first) * (len(first) - 1))
