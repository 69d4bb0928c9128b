"""Pseudo-label MMD, which we read as the local MMD of Zhu et al. 2020: one MMD for each class."""

import torch
from torch import Tensor


def plmmd(kernels: Tensor, labels: Tensor, probabilities: Tensor) -> Tensor:
    """PLMMD = mean over k in S of v_k' G v_k, for G of N x N, labels n and the target's m x K.

    S holds the classes that are both a source label and some target row's argmax. In v_k, the
    source rows of class k share 1 equally, and the target rows share -1 in proportion to sg(p_ik).
    """
    target = probabilities.detach()
    classes = torch.arange(target.shape[1], device=target.device)
    source = (labels[:, None] == classes).to(target.dtype)
    shared = source.any(0) & (target.argmax(1)[:, None] == classes).any(0)
    v = torch.cat([source / source.sum(0).clamp(min=1), -target / target.sum(0).clamp(min=1e-12)])
    return ((v * (kernels @ v)).sum(0) * shared).sum() / shared.sum().clamp(min=1)
