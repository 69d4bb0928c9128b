"""The features of a source and a target, and what follows from them without any training."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from pipeline.config import Config
from pipeline.learn.discriminant import Discriminant
from pipeline.learn.teacher import teach
from pipeline.learn.whitening import Whitening

SAMPLED_TARGET_ROWS = 8192


@dataclass
class Source:
    features: Tensor  # rows x views x D, float32
    labels: Tensor  # the classes, numbered from 0
    shrinkage: float

    @classmethod
    def of(cls, features: np.ndarray, labels: np.ndarray, config: Config) -> Self:
        return cls(torch.from_numpy(features), torch.from_numpy(labels), config.network.shrinkage)

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def classifier(self) -> tuple[Whitening, Discriminant]:
        """The best that we can do without the target: the model of `default-source-only`."""
        return Discriminant.fit(self.features, self.labels, self.shrinkage)


class Problem:
    """All that training may know. There is no place for the target's labels.

    Class folders set the order of the target's rows, so not even that may be used: `order` sorts
    them by value, and what follows from the target is in that order. It lists no more rows than
    training will draw.
    """

    def __init__(self, source: Source, target: np.ndarray, config: Config) -> None:
        self.source, self.target, self.config = source, torch.from_numpy(target), config
        order, train = (
            np.argsort(target[:, 0].sum(1, dtype=np.float64), kind="stable"),
            config.train,
        )
        drawn = min(
            len(order), train.epochs * train.batch_size * (train.max_epoch_steps or len(order))
        )
        self.order = torch.from_numpy(order[np.arange(drawn) * len(order) // drawn])

    @cached_property
    def teacher(self) -> Tensor:
        """Class probabilities for the target's rows."""
        return teach(self.target[:, 0], self.order, *self.source.classifier, self.config.teacher)

    @property
    def mix(self) -> Tensor:
        return self.teacher.argmax(1).bincount(minlength=self.source.classes) / len(self.teacher)

    @property
    def sample(self) -> slice:
        """Select enough places in `order` to measure on."""
        return slice(None, None, -(-len(self.order) // SAMPLED_TARGET_ROWS))

    @property
    def sampled(self) -> Tensor:
        """Give the features at those places."""
        return self.target[self.order[self.sample], 0]
