"""One training step: losses, gradients and the update. Nothing in it waits for a GPU."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from pipeline.config import Config
from pipeline.learn.batches import Batch
from pipeline.learn.objective import Objective
from pipeline.learn.reversal import reversal_strength

WARM_UP = 0.1  # the share of a cosine schedule in which the rates rise
SETTLING_STEPS = 10  # in which a new BatchNorm takes a plain mean, and forgets its made-up start


class Learner(nn.Module):
    """A network with its objective, as one module to save or to share among processes."""

    def __init__(self, network: nn.Module, objective: Objective) -> None:
        super().__init__()
        self.network, self.objective = network, objective

    def forward(self, batch: Batch, strength: Tensor) -> Tensor:
        """Return the loss, then each of its terms."""
        terms = self.objective(self.network(batch.rows, strength), batch, strength)
        return torch.stack(list(terms.values()))


class Step:
    def __init__(self, learner: Learner, config: Config, total: int) -> None:
        self.learner, self.config, self.total = learner, config.train, total
        self.forward: Callable[[Batch, Tensor], Tensor] = learner
        self.parameters = [one for one in learner.parameters() if one.requires_grad]
        self.strength = torch.zeros((), device=self.parameters[0].device)
        self.optimiser = _optimiser(learner, config)
        self._rates = [group["lr"] for group in self.optimiser.param_groups]
        self._new_norms = [
            layer
            for layer in learner.modules()
            if isinstance(layer, nn.BatchNorm1d) and not layer.num_batches_tracked
        ]

    def __call__(self, batch: Batch, done: int) -> Tensor:
        """Take step number `done`, counted from 0. Return the loss and its terms."""
        self.strength.fill_(reversal_strength(done / self.total))
        for layer in self._new_norms:
            layer.momentum = 1 / min(done + 1, SETTLING_STEPS)
        if self.config.schedule == "cosine":
            for group, rate in zip(self.optimiser.param_groups, self._rates, strict=True):
                group["lr"] = rate * cosine((done + 0.5) / self.total)
        return self.update(batch, done)

    def update(self, batch: Batch, done: int) -> Tensor:
        self.optimiser.zero_grad()
        terms = self.forward(batch, self.strength)
        terms[0].backward()
        if self.config.max_gradient_norm:
            nn.utils.clip_grad_norm_(self.parameters, self.config.max_gradient_norm)
        self.optimiser.step()
        return terms.detach()


def cosine(done: float) -> float:
    """Return the share of the full learning rates, when this fraction of training is done."""
    if done < WARM_UP:
        return done / WARM_UP
    return (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2


def _optimiser(learner: Learner, config: Config) -> torch.optim.Optimizer:
    train = config.train
    by_rate: dict[float, list[nn.Parameter]] = {}
    for name, parameter in learner.named_parameters():
        rate = train.learning_rate
        if ".discriminator." in name:
            rate = train.discriminator_learning_rate or rate
        elif name.startswith("network.backbone."):
            rate = config.fine_tune.learning_rate
        if parameter.requires_grad:
            by_rate.setdefault(rate, []).append(parameter)
    groups = [{"params": group, "lr": rate} for rate, group in by_rate.items()]
    if train.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=0.9, weight_decay=train.weight_decay, foreach=True)
    on_gpu = next(learner.parameters()).is_cuda
    return torch.optim.AdamW(groups, weight_decay=train.weight_decay, fused=True, capturable=on_gpu)
