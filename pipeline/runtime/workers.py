"""Running batches side by side.

Each worker thread takes one batch all the way, from decoding to its result. So one batch's
decoding overlaps another's arithmetic, and on the CPU no core waits for another inside a layer.
On CUDA each worker has its own stream, which overlaps copies with kernels too.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

import torch

MAX_WORKERS = 8  # each holds a batch's activations; further cores go to the workers' own threads


def in_parallel[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task], device: torch.device
) -> Generator[Result]:
    """Yield `work(task)` for each task in order, never running far ahead of the reader."""
    tasks = iter(tasks)
    if (
        len(first := list(islice(tasks, 2))) < 2
    ):  # no pool, which a DataLoader's worker would not want
        yield from map(torch.inference_mode()(work), first)
        return
    cores = torch.get_num_threads()
    workers = cores if cores <= MAX_WORKERS else cores // -(-cores // MAX_WORKERS)

    def prepare() -> None:
        torch.get_num_threads()  # a thread's first call into torch resets its count
        torch.set_num_threads(cores // workers)
        if device.type == "cuda":
            torch.cuda.synchronize(device)  # weights were uploaded on the default stream
            torch.cuda.set_stream(torch.cuda.Stream(device))

    pool = ThreadPoolExecutor(workers, initializer=prepare)
    running: deque[Future[Result]] = deque()
    try:
        for task in chain(first, tasks):
            running.append(pool.submit(torch.inference_mode()(work), task))
            if len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def batch_rows(device: torch.device) -> int:
    """Return how many patches a worker takes at a time."""
    return 64 if device.type == "cuda" else 16


def batch_pixels(device: torch.device) -> int:
    """Return how many pixels a worker holds at a time, which bounds it when patches are large."""
    return batch_rows(device) * 256 * 256
