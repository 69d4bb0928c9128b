"""The teacher: class probabilities for the target, from the whole cohort at once."""

import torch
from torch import Tensor

from pipeline.config import TeacherConfig
from pipeline.learn import neighbours
from pipeline.learn.discriminant import Discriminant
from pipeline.learn.whitening import Whitening

SHARPNESS = 7.0  # from smoothed scores to logits
GRAPH_ROWS = 4096  # a larger cohort is dealt into several graphs, so that time grows with its size


def teach(
    target: Tensor,
    order: Tensor,
    whitening: Whitening,
    discriminant: Discriminant,
    config: TeacherConfig,
) -> Tensor:
    """Return m x K probabilities for m x D features, in `order`. No mix of classes is assumed."""
    graphs = -(-len(target) // GRAPH_ROWS)
    logits = torch.empty(len(target), len(discriminant.centres))
    for start in range(graphs):
        whitened = whitening(target[order[start::graphs]])
        scores = discriminant(whitened)
        if config.smoothing and len(scores) > 1:
            links = neighbours.graph(neighbours.places(whitened, scores), config.neighbours)
            scores = neighbours.smooth(scores, links, config.smoothing)
        logits[start::graphs] = SHARPNESS * scores
    return logits.softmax(1)
