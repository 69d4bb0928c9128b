"""Cross-entropy on the source rows."""

from torch import Tensor
from torch.nn.functional import cross_entropy


def ce(logits: Tensor, labels: Tensor) -> Tensor:
    """CE = mean_i -ln softmax(z_i)[y_i], for logits n x K and class numbers n."""
    return cross_entropy(logits, labels)
