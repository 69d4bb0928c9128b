"""Going on with smaller batches when a GPU's memory runs out."""

import sys
from collections.abc import Callable, Iterator
from threading import Event

import torch

from pipeline.runtime.progress import log


class Room:
    """How many pixels each of a job's workers may take to the GPU at a time.

    Workers share the memory, so the batch that fails need not be the one that fills it. The
    largest is halved, and the worker that failed lets the others end before it tries again.
    """

    def __init__(self) -> None:
        self._pixels = sys.maxsize
        self._under_way: dict[Event, int] = {}

    def parts[Result](
        self, work: Callable[[slice], Result], count: int, pixels: int
    ) -> Iterator[Result]:
        """Yield `work` of slices that cover `count` patches of `pixels` each, in order."""
        start = 0
        while start < count:
            size = min(count - start, max(1, self._pixels // pixels))
            self._under_way[ended := Event()] = size * pixels
            at_first = self._under_way.copy()
            try:
                results = [work(slice(start, start + size))]
            except torch.OutOfMemoryError:
                largest = max((at_first | self._under_way.copy()).values())
                if largest == pixels:
                    raise
                results = []
            finally:
                del self._under_way[ended]
                ended.set()
            if results:
                start += size
                yield results.pop()
            else:
                self._shrink(largest // 2)

    def _shrink(self, pixels: int) -> None:
        if pixels < self._pixels:
            self._pixels = pixels
            log.info("The GPU ran out of memory, so it now takes half as many patches at a time.")
        for ended in self._under_way.copy():
            ended.wait()
