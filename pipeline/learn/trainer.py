"""The one trainer. It has no argument for target labels, and it keeps the last epoch."""

import math

import torch

from pipeline.errors import HistoshiftError
from pipeline.learn.batches import Batches
from pipeline.learn.checkpoint import Checkpoint, State
from pipeline.learn.snapshots import Watch, take_snapshot
from pipeline.learn.step import Step
from pipeline.runtime.progress import progress


def train(
    step: Step, batches: Batches, watch: Watch | None = None, checkpoint: Checkpoint | None = None
) -> State:
    """`watch` gives the network's view of some target rows, which is kept for each epoch."""
    config, steps = step.config, batches.steps
    names = ["loss", *step.learner.objective.weights]
    state = State(0, torch.zeros(len(names), device=step.strength.device), [], {})
    if checkpoint:
        checkpoint.restore(step, state)
    if watch and not state.done:
        state.snapshots |= take_snapshot(watch, 0, config.epochs)
    with progress("Training", step.total - state.done, "steps") as advance:
        for epoch in range(1, config.epochs + 1):
            step.learner.train()
            for batch in batches.epoch(skip=state.done - (epoch - 1) * steps):
                state.sums += step(batch, state.done)
                state.done += 1
                if state.done == epoch * steps:
                    means = (state.sums / steps).tolist()  # the epoch's one wait for the device
                    _refuse_divergence(step, means, epoch)
                    state.sums.zero_()
                    losses = dict(zip(names, means, strict=True))
                    state.history.append({"epoch": epoch, "steps": state.done, **losses})
                    if watch:
                        state.snapshots |= take_snapshot(watch, epoch, config.epochs)
                if checkpoint:
                    checkpoint.save_if_due(step, state, epoch_ended=state.done == epoch * steps)
                advance(1)
    step.learner.eval()
    return state


def _refuse_divergence(step: Step, losses: list[float], epoch: int) -> None:
    weights = step.learner.network.state_dict().values()
    totals = torch.stack([one.sum() for one in weights if one.is_floating_point()])
    if not all(map(math.isfinite, [*losses, *totals.tolist()])):
        raise HistoshiftError(
            f"Training diverged in epoch {epoch}, so no model was saved. "
            f"Lower train.learning_rate, which is {step.config.learning_rate:g}."
        )
