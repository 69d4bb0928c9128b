"""A linear classifier that ignores what varies within a class, and between views of one patch."""

from typing import Self

import torch
from torch import Tensor, nn

from pipeline.learn.whitening import Whitening

SHARPNESS = 5.0  # from scores to logits
RANK = 256
SAMPLED_ROWS = 12_000  # each view of a patch counts as a row


class Discriminant(nn.Module):
    """Scores whitened rows along each class's direction. A class's own centre scores about 1."""

    centres: Tensor

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("centres", torch.zeros(classes, width))

    def forward(self, whitened: Tensor) -> Tensor:
        middle = self.centres.mean(0)
        directions = self.centres - middle
        # Unit directions: another lab's patches lie nearer the middle, where they would otherwise
        # all fall to whichever class is nearest to it.
        lengths = directions.norm(dim=1).clamp(min=1e-6)
        scores: Tensor = (whitened - middle) @ directions.T / (lengths * lengths.mean())
        return scores

    @classmethod
    def fit(
        cls, source: Tensor, labels: Tensor, shrinkage: float, among: Tensor | None = None
    ) -> tuple[Whitening, Self]:
        """Fit on rows x views x D, or on those in the mask `among`. Every class counts equally."""
        classes = int(labels.max()) + 1
        rows = torch.arange(len(labels)) if among is None else among.nonzero()[:, 0]
        rows = rows[sample_by_class(labels[rows], SAMPLED_ROWS // source.shape[1])]
        sample, labels = source[rows].flatten(0, 1), labels[rows].repeat_interleave(source.shape[1])
        whitening, made = Whitening(sample.shape[1]), cls(sample.shape[1], classes)
        whitening.standardise(sample, root=True)
        z = whitening(sample)
        counts = labels.bincount(minlength=classes)
        centres = made.centres.index_add_(0, labels, z) / counts.clamp(min=1)[:, None]
        weights = len(z) / (classes * counts[labels])
        whitening.mute(z.sub_(centres[labels]).mul_(weights.sqrt()[:, None]), RANK, shrinkage)
        made.centres = whitening.muted(centres)
        return whitening, made


def sample_by_class(labels: Tensor, most: int) -> Tensor:
    """Draw up to `most` rows, the same ones every time, taking from each class in turn."""
    shuffled = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    by_class = shuffled[labels[shuffled].argsort(stable=True)]
    counts = labels.bincount()
    turn = torch.arange(len(labels)) - (counts.cumsum(0) - counts)[labels[by_class]]
    return by_class[turn.argsort(stable=True)[: max(most, len(counts))]]
