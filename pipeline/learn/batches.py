"""Which rows each training step takes. Cached and end-to-end training differ only in the loader."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Batch(NamedTuple):
    rows: Any  # the network's input: the source's rows, then the target's
    labels: Tensor  # of the source's rows
    teacher: Tensor | None  # probabilities for the target's rows


class Draw(NamedTuple):
    """One domain's part of several steps."""

    rows: Tensor  # steps x size
    lots: Tensor  # steps x size random numbers, which choose each row's view


type Loader = Callable[[Sequence[Draw]], Iterator[Any]]  # yields each step's `Batch.rows`


class Sampler:
    """Draws from `count` rows, in shuffled passes; or at random, if given `chances`."""

    def __init__(self, count: int, chances: Tensor | None = None) -> None:
        self.count = count
        self._bounds = None if chances is None else chances.double().cumsum(0)
        self._left = torch.empty(0, dtype=torch.long)

    def draw(self, steps: int, size: int, generator: torch.Generator) -> Draw:
        wanted = steps * size
        if self._bounds is None:
            passes = range(-(-(wanted - len(self._left)) // self.count))
            shuffles = (torch.randperm(self.count, generator=generator) for _ in passes)
            order = torch.cat([self._left, *shuffles])
            rows, self._left = order[:wanted], order[wanted:]
        else:  # torch's own multinomial stops at 2^24 rows
            lots = torch.rand(wanted, dtype=torch.float64, generator=generator)
            rows = torch.searchsorted(self._bounds, lots * self._bounds[-1])
        return Draw(
            rows.view(steps, size), torch.randint(1 << 31, (steps, size), generator=generator)
        )


@dataclass(frozen=True)
class Batches:
    source: Sampler
    labels: Tensor
    target: Sampler | None
    order: Tensor  # the target's row at each place that its sampler draws
    teacher: Tensor | None  # by place
    load: Loader
    size: int
    steps: int  # in an epoch
    generator: torch.Generator

    def epoch(self, skip: int = 0) -> Iterator[Batch]:
        """Yield an epoch's batches, apart from the first `skip`."""
        samplers = filter(None, (self.source, self.target))
        drawn = [one.draw(self.steps, self.size, self.generator) for one in samplers]
        source, *target = (Draw(rows[skip:], lots[skip:]) for rows, lots in drawn)
        labels = self.labels[source.rows]
        teacher = None if self.teacher is None else self.teacher[target[0].rows]
        inputs = self.load([source, *(Draw(self.order[rows], lots) for rows, lots in target)])
        for step, rows in enumerate(inputs):
            yield Batch(rows, labels[step], None if teacher is None else teacher[step])


def cached_loader(domains: Sequence[Tensor], device: torch.device) -> Loader:
    """Load from each domain's rows x views x D features. They stay on a GPU if they fit."""
    if (
        device.type == "cuda"
        and 2 * sum(one.nbytes for one in domains) < torch.cuda.mem_get_info(device)[0]
    ):
        domains = [one.to(device) for one in domains]

    def load(draws: Sequence[Draw]) -> Iterator[Tensor]:
        picks = [
            (
                features.flatten(0, 1),
                (rows * features.shape[1] + lots % features.shape[1]).to(features.device),
            )
            for features, (rows, lots) in zip(domains, draws, strict=False)
        ]
        for step in range(len(draws[0].rows)):
            rows = torch.cat([features.index_select(0, at[step]) for features, at in picks])
            yield (
                rows
                if rows.device.type == device.type
                else rows.pin_memory().to(device, non_blocking=True)
            )

    return load
