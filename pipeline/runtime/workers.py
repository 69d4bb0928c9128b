"""Running batches side by side.

Each worker thread takes one batch all the way, from decoding to its result. So one batch's
decoding overlaps another's arithmetic, and on the CPU no core waits for another inside a layer.
On CUDA each worker has its own stream, which overlaps copies with kernels too.
"""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from typing import Self

import torch

from pipeline.runtime.helpers import in_order

MAX_WORKERS = 8  # each holds a batch's activations; further cores go to the workers' own threads
MAX_HELPERS = 16
WORTH_HELPERS = 2048  # patches; threads decode fewer in the time that a helper takes to start
PIXELS_A_ROW = 256 * 256
GPU_BYTES_A_ROW = 100 << 20


def in_parallel[Task, Result](
    work: Callable[[Task], Result],
    tasks: Iterable[Task],
    device: torch.device,
    most: int = MAX_WORKERS,
) -> Generator[Result]:
    """Yield `work(task)` for each task in order, never running far ahead of the reader."""
    tasks = iter(tasks)
    first = list(islice(tasks, 2))
    if len(first) < 2:  # no pool, which a DataLoader's worker would not want
        yield from map(torch.inference_mode()(work), first)
        return
    cores = torch.get_num_threads()
    workers = min(cores, most) if device.type == "cuda" else cores // -(-cores // most)

    def prepare() -> None:
        torch.get_num_threads()  # a thread's first call into torch resets its count
        torch.set_num_threads(cores // workers)
        if device.type == "cuda":
            torch.cuda.synchronize(device)  # weights were uploaded on the default stream
            torch.cuda.set_stream(torch.cuda.Stream(device))

    pool = ThreadPoolExecutor(workers, initializer=prepare)
    try:
        yield from in_order(pool, torch.inference_mode()(work), chain(first, tasks), 2 * workers)
    finally:
        torch.set_num_threads(cores)


def batch_rows(device: torch.device) -> int:
    """Return how many patches a worker takes at a time."""
    return 64 if device.type == "cuda" else 16


@dataclass(frozen=True)
class Crew:
    """How an encoder is kept busy."""

    rows: int  # that a worker takes at a time
    workers: int
    helpers: int  # processes that decode ahead of the workers

    @classmethod
    def on(cls, device: torch.device, patches: int) -> Self:
        """A GPU wants large batches from few threads, since threads queue for the GIL."""
        if device.type != "cuda" or patches < WORTH_HELPERS:
            return cls(batch_rows(device), MAX_WORKERS, 0)
        memory = torch.cuda.get_device_properties(device).total_memory
        rows = next((one for one in (512, 256, 128) if memory >= one * GPU_BYTES_A_ROW), 64)
        return cls(rows, 3, min(torch.get_num_threads(), MAX_HELPERS))


def batch_pixels(device: torch.device) -> int:
    """Return how many pixels a worker holds at a time, which bounds it when patches are large."""
    return batch_rows(device) * PIXELS_A_ROW
