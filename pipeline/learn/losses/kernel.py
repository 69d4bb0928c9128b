"""The Gaussian kernels that MMD and PLMMD share."""

import torch
from torch import Tensor


def gaussian_kernels(features: Tensor) -> Tensor:
    """G_ij = sum over r in (1/4, 1/2, 1, 2, 4) of exp(-d_ij / (r s)), for features N x D.

    d_ij = |f_i - f_j|^2, and s is its detached mean over distinct pairs.
    """
    centred = features - features.detach().mean(0)  # spares the next lines from cancellation
    products = centred @ centred.T
    squares = products.diagonal()
    distances = (squares[:, None] + squares - 2 * products).clamp(min=0)
    pairs = len(features) * (len(features) - 1)
    spread = (distances.detach().sum() / pairs).clamp(min=1e-12)
    ratios = 2 ** torch.arange(-2, 3, dtype=features.dtype, device=features.device)
    return (distances / (-spread * ratios)[:, None, None]).exp().sum(0)
