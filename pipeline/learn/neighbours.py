"""Smoothing class scores over the target's own graph of nearest neighbours."""

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array
from torch import Tensor
from torch.nn.functional import normalize

from pipeline.learn.whitening import principal_axes

RANK = 256
SHRINKAGE = 0.1  # of the total variance
SCORE_WEIGHT = 0.15
ONE_WAY_WEIGHT = 0.05
BORDER = 3  # a link across this many median gaps loses half its weight
ROUNDS, ITERATIONS = 4, 80


def places(whitened: Tensor, scores: Tensor) -> Tensor:
    """Return unit vectors whose products say how alike two patches are.

    The cohort's widest axes are damped, as they often only tell one slide from another. The scores
    are added, so that a rare class finds its own kind.
    """
    centred = whitened - whitened.mean(0)
    variances, axes = principal_axes(centred, RANK)
    damped = centred @ axes / (variances + SHRINKAGE * variances.sum()).sqrt().clamp(min=1e-12)
    return normalize(torch.cat([normalize(damped), SCORE_WEIGHT * (scores - scores.mean(0))], 1))


def graph(points: Tensor, neighbours: int) -> csr_array:
    """Link each point to its nearest. Mutual links count most: few lead out of a rare class."""
    alike = (points @ points.T).fill_diagonal_(-1)
    nearness, nearest = alike.topk(min(neighbours, len(points) - 1))
    rows = np.arange(len(points)).repeat(nearest.shape[1])
    weights = nearness.relu().pow(3).flatten().double().numpy()
    links = csr_array((weights, (rows, nearest.flatten().numpy())), shape=alike.shape)
    return (links * links.T).sqrt() + ONE_WAY_WEIGHT * (links + links.T)


def smooth(scores: Tensor, links: csr_array, strength: float) -> Tensor:
    """Smooth within clusters, and not across their borders.

    After each round, the links along which the scores still differ most are weakened. So a large
    class can agree with itself without swallowing a small one beside it.
    """
    own = smoothed = scores.numpy()
    edges, current = links.tocoo(), links
    for _ in range(ROUNDS if edges.nnz else 0):
        smoothed = _diffuse(own, current, strength)
        gaps = np.linalg.norm(smoothed[edges.row] - smoothed[edges.col], axis=1)
        weights = edges.data / (1 + (gaps / (BORDER * np.median(gaps) + 1e-9)) ** 2)
        current = csr_array((weights, edges.coords), shape=edges.shape)
    return torch.from_numpy(smoothed).float()


def _diffuse(scores: np.ndarray, links: csr_array, strength: float) -> np.ndarray:
    """Minimise sum_i a_i |y_i - s_i|^2 + sum_{i<j} w_ij |y_i - y_j|^2 over y, for scores s.

    A typical row takes `strength` of its value from its neighbours; a poorly linked one, less.
    """
    degrees = links.sum(1)
    anchors = (1 - strength) / strength * np.sqrt(degrees * degrees.mean()) + 1e-12
    step = diags_array(1 / (degrees + anchors)) @ links
    own = (anchors / (degrees + anchors))[:, None] * scores
    smoothed = scores
    for _ in range(ITERATIONS):
        smoothed = own + step @ smoothed
    return smoothed
