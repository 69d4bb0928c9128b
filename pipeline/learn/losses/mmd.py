"""Maximum mean discrepancy between the two domains' features."""

from torch import Tensor


def mmd(kernels: Tensor, n: int) -> Tensor:
    """MMD = mean(G_ss) + mean(G_tt) - 2 mean(G_st), for G of N x N. Diagonals count."""
    return kernels[:n, :n].mean() + kernels[n:, n:].mean() - 2 * kernels[:n, n:].mean()
