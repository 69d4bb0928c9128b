"""Drawing batches from tensors that stay on the device."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    rows: Tensor  # the source's, then the target's
    labels: Tensor  # of the source's rows
    teacher: Tensor | None  # probabilities for the target's rows


class Domain:
    """Rows x views x D features, drawn in shuffled passes; or at random, if given `chances`."""

    def __init__(self, features: Tensor, chances: Tensor | None = None) -> None:
        self.features, self.chances = features, chances
        self._left = torch.empty(0, dtype=torch.long)

    def __len__(self) -> int:
        return len(self.features)

    def draw(self, steps: int, size: int) -> tuple[Tensor, Tensor]:
        """Return steps x size rows, and a random view for each."""
        count = steps * size
        if self.chances is None:
            passes = -(-(count - len(self._left)) // len(self))
            order = torch.cat([self._left, *(torch.randperm(len(self)) for _ in range(passes))])
            rows, self._left = order[:count], order[count:]
        else:
            rows = self.chances.multinomial(count, replacement=True)
        views = torch.randint(self.features.shape[1], (steps, size))
        return rows.view(steps, size).to(self.features.device), views.to(self.features.device)


@dataclass(frozen=True)
class CachedBatches:
    source: Domain
    labels: Tensor
    target: Domain | None
    teacher: Tensor | None
    size: int

    @property
    def steps_a_pass(self) -> int:
        return -(-max(len(self.source), len(self.target or ())) // self.size)

    def epoch(self, steps: int) -> Iterator[Batch]:
        draws = [
            (one.features, *one.draw(steps, self.size)) for one in (self.source, self.target) if one
        ]
        for step in range(steps):
            yield Batch(
                torch.cat([features[rows[step], views[step]] for features, rows, views in draws]),
                self.labels[draws[0][1][step]],
                None if self.teacher is None else self.teacher[draws[1][1][step]],
            )
