"""Drawing the borders between classes again, in the target's own features.

Smoothing finds where each class lies, but it blurs a border that no gap marks. A discriminant
fitted to its guesses averages those errors away, and uses directions that the source never showed.
"""

import torch
from torch import Tensor

ROWS_AN_AXIS = 10  # with fewer, the discriminant would only repeat the guesses
RIDGE = 1e-3  # of each column's variance


def redraw(probabilities: Tensor, columns: Tensor) -> Tensor:
    """Where the discriminant on `columns` prefers another class, exchange the two probabilities.

    Its own would be far too sure, since it takes the guesses for the truth.
    """
    before = probabilities.argmax(1, keepdim=True)
    after = reclassify(columns, before[:, 0])[:, None]
    exchanged = probabilities.scatter(1, before, probabilities.gather(1, after))
    return exchanged.scatter_(1, after, probabilities.gather(1, before))


def reclassify(columns: Tensor, guesses: Tensor) -> Tensor:
    """Fit Gaussian classes with one covariance, in the guessed shares. Return each row's class."""
    deviations, means = torch.std_mean(columns.double(), 0, correction=0)
    x = (columns - means) / deviations.clamp(min=1e-6)
    counts = guesses.bincount().double()
    sums = x.new_zeros(len(counts), x.shape[1]).index_add_(0, guesses, x)
    centres = sums / counts.clamp(min=1)[:, None]
    within = (x.T @ x - centres.T @ sums) / len(x) + RIDGE * torch.eye(x.shape[1])
    weights: Tensor = torch.linalg.solve(within, centres.T)
    return (x @ weights + counts.log() - (centres.T * weights).sum(0) / 2).argmax(1)
