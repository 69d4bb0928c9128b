"""The state of training, and saving it so that a killed command goes on as if it were not."""

import json
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from pipeline.learn.step import Step
from pipeline.runtime.outputs import whole_or_nothing
from pipeline.runtime.progress import log

type History = list[dict[str, float]]  # each epoch's mean of each loss
SECONDS_BETWEEN = 300


@dataclass
class State:
    done: int  # steps
    sums: Tensor  # of each loss, in this epoch so far
    history: History
    snapshots: dict[str, np.ndarray]


@dataclass
class Checkpoint:
    path: Path
    job: str  # names the data and settings; another job's checkpoint is never taken up
    writes: bool = True  # only one of several processes does
    _saved: float = field(default_factory=time.monotonic)

    def save_if_due(self, step: Step, state: State, *, epoch_ended: bool) -> None:
        if not self.writes or not (epoch_ended or time.monotonic() - self._saved > SECONDS_BETWEEN):
            return
        device = state.sums.device
        moments = step.optimiser.state_dict()["state"]
        tensors = {
            "sums": state.sums,
            "random": torch.cuda.get_rng_state(device)
            if state.sums.is_cuda
            else torch.get_rng_state(),
            **{f"learner/{name}": one for name, one in step.learner.state_dict().items()},
            **{
                f"optimiser/{at}/{name}": one for at in moments for name, one in moments[at].items()
            },
            **{f"snapshots/{name}": torch.from_numpy(one) for name, one in state.snapshots.items()},
        }
        tensors = {name: one.cpu().contiguous() for name, one in tensors.items()}
        facts = json.dumps([self.job, device.type, state.done, state.history])
        with whole_or_nothing(self.path) as draft:
            draft.write_bytes(save(tensors, {"facts": facts, "crc32": _checksum(facts, tensors)}))
        self._saved = time.monotonic()

    def restore(self, step: Step, state: State) -> None:
        """Put `step` and `state` as they were at the last checkpoint, if there is one."""
        if not self.path.is_file():
            return
        device = state.sums.device
        try:
            with safe_open(self.path, "pt") as file:
                notes, names = file.metadata(), file.keys()
                tensors = {name: file.get_tensor(name) for name in names}
            if notes["crc32"] != _checksum(notes["facts"], tensors):
                raise ValueError
        except (SafetensorError, KeyError, TypeError, ValueError):
            log.warning(f"{self.path} is damaged, so training starts again.")
            return
        job, kind, done, history = json.loads(notes["facts"])
        if job != self.job:
            log.warning(f"{self.path} is of other images or settings, so training starts again.")
            return
        log.info(f"Resuming from step {done:,} of {step.total:,}.")
        state.done, state.history, state.sums = done, history, tensors["sums"].to(device)
        state.snapshots = {name: one.numpy() for name, one in _under("snapshots", tensors).items()}
        step.learner.load_state_dict(_under("learner", tensors))
        whole: dict[str, Any] = step.optimiser.state_dict()
        parameters = [one for group in step.optimiser.param_groups for one in group["params"]]
        for name, one in _under("optimiser", tensors).items():
            at, key = name.split("/")
            like = parameters[int(at)]  # a fused optimiser needs moments laid out as their weights
            moment = torch.empty_like(like).copy_(one) if one.shape == like.shape else one
            whole["state"].setdefault(int(at), {})[key] = moment
        step.optimiser.load_state_dict(whole)
        if kind == device.type == "cuda":
            torch.cuda.set_rng_state(tensors["random"], device)
        elif kind == device.type:
            torch.set_rng_state(tensors["random"])


def _under(folder: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    prefix = f"{folder}/"
    return {
        name.removeprefix(prefix): one for name, one in tensors.items() if name.startswith(prefix)
    }


def _checksum(facts: str, tensors: Mapping[str, Tensor]) -> str:
    value = zlib.crc32(facts.encode())
    for name, one in sorted(tensors.items()):
        value = zlib.crc32(f"{name} {one.dtype} {one.shape}".encode(), value)
        value = zlib.crc32(one.numpy().data, value) if one.numel() else value
    return str(value)
