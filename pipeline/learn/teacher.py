"""The teacher: class probabilities for the target, from the whole cohort at once."""

import torch
from torch import Tensor

from pipeline.config import TeacherConfig
from pipeline.learn import borders, neighbours
from pipeline.learn.discriminant import Discriminant
from pipeline.learn.whitening import Whitening, principal_axes

SHARPNESS = 7.0  # from smoothed scores to logits
RECENTRING_ROUNDS, LEAST_FACTOR = 3, 0.3
GRAPH_ROWS = 4096  # a larger cohort is dealt into several graphs, so that time grows with its size


def teach(
    target: Tensor,
    order: Tensor,
    whitening: Whitening,
    discriminant: Discriminant,
    config: TeacherConfig,
) -> Tensor:
    """Return m x K probabilities for m x D features, in `order`. No mix of classes is assumed."""
    graphs = -(-len(order) // GRAPH_ROWS)
    result = torch.empty(len(order), len(discriminant.centres))
    rank = min(config.border_axes, len(order) // borders.ROWS_AN_AXIS, target.shape[1])
    columns = torch.empty(len(order), rank + result.shape[1])
    for start in range(graphs):
        whitened = whitening(target[order[start::graphs]])
        scores = discriminant(whitened)
        if rank:
            if not start:  # every graph is a sample of the whole cohort
                axes = principal_axes(whitened - whitened.mean(0), 2 * rank)[1][:, :rank]
            columns[start::graphs] = torch.cat([whitened @ axes, scores], 1)
        if config.smoothing and len(scores) > 1:
            links = neighbours.graph(neighbours.places(whitened, scores), config.neighbours)
            # Where classes overlap, a patch knows more of its class than its neighbours do.
            scores = neighbours.smooth(scores, links, config.smoothing).lerp(
                scores, config.own_share
            )
        result[start::graphs] = scores
    centred = recentre(result, discriminant(discriminant.centres), config.recentring)
    probabilities = (SHARPNESS * centred).softmax(1)
    return borders.redraw(probabilities, columns) if rank else probabilities


def firmed(probabilities: Tensor) -> Tensor:
    """Move each row halfway to its likeliest class. A head follows soft borders only loosely."""
    chosen = probabilities.argmax(1, keepdim=True)
    return probabilities.scatter(1, chosen, probabilities.gather(1, chosen) + 1) / 2


def recentre(scores: Tensor, class_scores: Tensor, rate: float) -> Tensor:
    """Move the cohort's mean score towards what its estimated mix implies.

    A lab's bias moves every score alike, and smoothing would hand ever more patches to the class
    that it favours. `class_scores` are those of the source's class centres, K x K. Another lab's
    classes lie nearer the middle, by a factor that a regression gives.
    """
    for _ in range(RECENTRING_ROUNDS):
        expected = (SHARPNESS * scores).softmax(1) @ class_scores
        spread = expected - expected.mean(0)
        factor = (spread * scores).sum() / spread.square().sum().clamp(min=1e-6)
        scores = scores - rate * (scores.mean(0) - factor.clamp(LEAST_FACTOR, 1) * expected.mean(0))
    return scores
