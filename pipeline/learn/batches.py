"""Drawing batches from tensors that stay on the device."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor


class Shuffle:
    """An endless order of rows: each pass holds every row once, and is shuffled anew."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self._left = torch.empty(0, dtype=torch.long)

    def take(self, count: int) -> Tensor:
        passes = -(-(count - len(self._left)) // self.rows)
        order = torch.cat([self._left, *(torch.randperm(self.rows) for _ in range(passes))])
        self._left = order[count:]
        return order[:count]


@dataclass
class CachedBatches:
    source: Tensor  # rows x views x D
    labels: Tensor
    target: Tensor | None  # rows x views x D
    size: int

    def __post_init__(self) -> None:
        self._domains = [one for one in (self.source, self.target) if one is not None]
        self._orders = [Shuffle(len(domain)) for domain in self._domains]

    @property
    def steps_a_pass(self) -> int:
        return -(-max(map(len, self._domains)) // self.size)

    def epoch(self, steps: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the source's rows above the target's, each in a random view, and their labels."""
        draws = []
        for domain, order in zip(self._domains, self._orders, strict=True):
            rows = order.take(steps * self.size).view(steps, -1)
            views = torch.randint(domain.shape[1], rows.shape)
            draws.append((domain, rows.to(domain.device), views.to(domain.device)))
        for step in range(steps):
            batch = torch.cat([domain[rows[step], views[step]] for domain, rows, views in draws])
            yield batch, self.labels[draws[0][1][step]]
