"""Distillation: what the teacher saw in the whole cohort goes into the network."""

from torch import Tensor
from torch.nn.functional import kl_div


def distil(logits: Tensor, teacher: Tensor) -> Tensor:
    """DISTIL = mean_i sum_k q_ik ln(q_ik / p_ik), for m x K logits and the teacher's q."""
    return kl_div(logits.log_softmax(1), teacher, reduction="batchmean")
