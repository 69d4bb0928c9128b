"""The one trainer. It has no argument for target labels, and it keeps the last epoch."""

import math

import torch

from pipeline.config import TrainConfig
from pipeline.errors import HistoshiftError
from pipeline.learn.batches import CachedBatches
from pipeline.learn.network import Head
from pipeline.learn.objective import Objective
from pipeline.runtime.progress import progress

type History = list[dict[str, float]]  # each epoch's mean of each loss


def train(head: Head, objective: Objective, batches: CachedBatches, config: TrainConfig) -> History:
    optimiser = torch.optim.AdamW(
        [*head.train().parameters(), *objective.train().parameters()],
        lr=config.learning_rate,
        weight_decay=config.weight_decay,
        fused=True,
    )
    steps = max(batches.steps_a_pass, config.min_epoch_steps)
    steps = min(steps, config.max_epoch_steps or steps)
    total, done = steps * config.epochs, 0
    history: History = []
    with progress("Training", total, "steps") as advance:
        for epoch in range(1, config.epochs + 1):
            sums = torch.zeros(())
            for batch in batches.epoch(steps):
                terms = objective(*head(batch.rows), batch, done / total)
                optimiser.zero_grad()
                terms["loss"].backward()
                optimiser.step()
                sums = sums + torch.stack(list(terms.values())).detach()
                done += 1
                advance(1)
            means = (sums / steps).tolist()  # the epoch's one wait for the device
            if not all(map(math.isfinite, means)) or not _is_finite(head):
                raise HistoshiftError(
                    f"Training diverged in epoch {epoch}, so no model was saved. "
                    f"Lower train.learning_rate, which is {config.learning_rate:g}."
                )
            history.append({"epoch": epoch, "steps": done, **dict(zip(terms, means, strict=True))})
    return history


def _is_finite(head: Head) -> bool:
    return all(tensor.isfinite().all() for tensor in head.state_dict().values())
