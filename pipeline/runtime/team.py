"""The processes that `torchrun` started, or this one alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed, nn

from pipeline.runtime.device import choose_device

_PATIENCE = timedelta(days=7)  # the others wait while the leader extracts


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share[Value](self, value: Value | None) -> Value:
        """Wait for the leader, and return its value."""
        held = [value]
        if self.size > 1:
            distributed.broadcast_object_list(held)
        assert held[0] is not None
        return held[0]

    def gather(self, own: Tensor) -> Tensor:
        """Undo `rows[rank::size]`. Gradients flow back to this process's own rows."""
        if self.size == 1:
            return own
        parts = [torch.empty_like(own) for _ in range(self.size)]
        distributed.all_gather(parts, own.detach().contiguous())
        # Each process has a part of the encoder's gradient. They will be averaged, not summed.
        parts[self.rank] = own.detach() + self.size * (own - own.detach())
        return torch.stack(parts, 1).flatten(0, 1)

    def in_step(self, module: nn.Module) -> nn.Module:
        """Return `module`, with its gradients averaged over the processes."""
        if self.size == 1:
            return module
        return nn.parallel.DistributedDataParallel(
            module, forward_sync_buffers=False, find_unused_parameters=True
        )


@contextmanager
def join(device: str) -> Iterator[Team]:
    chosen = choose_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "LOCAL_RANK" not in os.environ:
        yield Team(chosen)
        return
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen := choose_device(f"cuda:{os.environ['LOCAL_RANK']}"))
    distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield Team(chosen, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
