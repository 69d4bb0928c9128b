"""Before end-to-end training: will it fit in memory, and how long will it take?"""

import time
from copy import deepcopy
from datetime import timedelta

import torch
from torch import Tensor

from pipeline.config import Config
from pipeline.encoders.backbone import Backbone
from pipeline.errors import HistoshiftError
from pipeline.learn.fit import epoch_steps
from pipeline.learn.snapshots import PREDICTED_ROWS
from pipeline.runtime.memory import free_memory
from pipeline.runtime.progress import log
from pipeline.runtime.team import Team

_TRIAL_IMAGES = 4
_HEADROOM = 1.5  # on what a step saves for its backward pass
_CHECKPOINTED_SHARE = 0.15  # of that, which one block needs while it is run again


def forecast(
    backbone: Backbone, side: int, rows: tuple[int, int], config: Config, team: Team
) -> bool:
    """Try a small step on a copy. Return whether to checkpoint activations."""
    trial, wanted = deepcopy(backbone).train(), config.fine_tune.checkpointing
    images = list(torch.full((_TRIAL_IMAGES, 3, side, side), 128.0, device=team.device))
    count = config.train.batch_size * (1 + config.losses.adapts) / team.size
    weights = sum(one.nbytes for one in trial.parameters())
    free, whole = free_memory(team.device), _activations(trial, images)

    def need(saved: float) -> float:  # gradients and AdamW's two moments, then activations
        return 3 * weights + _HEADROOM * saved * count / _TRIAL_IMAGES

    needed = need(whole)
    if checkpointing := (needed > free if wanted == "auto" else wanted) and trial.save_memory():
        needed = need(_activations(trial, images) + _CHECKPOINTED_SHARE * whole)
        log.info("Activations are checkpointed, which saves memory and takes a third longer.")
    if needed > free:
        raise HistoshiftError(
            f"A step needs about {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            "free. Lower train.batch_size or encoder.size, or choose a smaller --encoder."
        )
    if team.device.type == "cpu":
        start = time.perf_counter()
        _saved_bytes(trial, images)
        each = (time.perf_counter() - start) / _TRIAL_IMAGES
        steps = config.train.epochs * epoch_steps(max(rows[: 1 + config.losses.adapts]), config)
        # A pass with no gradients, as for a cache or a snapshot, takes about a third of the time.
        passes = rows[0] * (config.views.count + 1) + 2 * rows[1]
        passes += (config.train.epochs + 1) * min(rows[1], PREDICTED_ROWS)
        total = timedelta(seconds=round(each * (steps * count + passes / 3)))
        log.info(f"On this CPU, {steps:,} steps end to end will take about {total} (h:mm:ss).")
    return checkpointing


def _activations(backbone: Backbone, images: list[Tensor]) -> int:
    """Return the bytes that these images keep. Halving them cancels what the weights keep."""
    return 2 * (_saved_bytes(backbone, images) - _saved_bytes(backbone, images[: len(images) // 2]))


def _saved_bytes(backbone: Backbone, images: list[Tensor]) -> int:
    """Take a step. Return the size of what it kept for its backward pass."""
    sizes: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, lambda one: one):
        features = backbone(images)[0]
    features.sum().backward()
    return sum(sizes.values())
