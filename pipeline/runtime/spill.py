"""Arrays that may be larger than memory. The system keeps in memory what it has room for."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from pipeline.runtime.outputs import require_space

MOST_IN_MEMORY = 1 << 30  # bytes


def gather(parts: Iterator[np.ndarray], rows: int, scratch: Path | None) -> np.ndarray:
    """Join `parts`, of `rows` rows in all. If they are large, map them from a file in `scratch`."""
    first = next(parts)
    shape = rows, *first.shape[1:]
    size = int(np.prod(shape)) * first.itemsize
    if scratch is not None and size > MOST_IN_MEMORY:
        require_space(scratch, size, "a working copy of the features")
        with TemporaryFile(dir=scratch) as file:
            file.writelines(np.ascontiguousarray(part).data for part in chain([first], parts))
            file.flush()
            return np.asarray(np.memmap(file, first.dtype, "r+", shape=shape))
    result, done = np.empty(shape, first.dtype), 0
    for part in chain([first], parts):
        result[done : done + len(part)] = part
        done += len(part)
    return result
