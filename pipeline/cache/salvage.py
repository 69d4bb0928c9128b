"""Taking whole and current rows from an earlier cache, so that only the rest are made again."""

import math
from contextlib import suppress
from functools import lru_cache
from threading import Lock

import numpy as np

from pipeline.cache.layout import Block, Status
from pipeline.cache.reader import FeatureCache
from pipeline.errors import HistoshiftError
from pipeline.spec import StainFit, fit_key

type Origin = tuple[bytes, StainFit | None, float | None]  # a row's image, shared stains and scale


class Salvage:
    def __init__(self, earlier: FeatureCache) -> None:
        self._cache, self._lock, header = earlier, Lock(), earlier.header
        self.taken = 0
        self._features = lru_cache(4)(self._read_features)
        self._rows: dict[Origin, tuple[int, int]] = {}  # with each one's status
        names = ("paths", "groups", "mpp", "digests", "status")
        for number in range(header.block_count):
            with suppress(HistoshiftError):  # a damaged block offers nothing
                columns = earlier.block(number, names)
                for row, path, group, mpp, digest, status in zip(
                    header.block(number), *columns, strict=True
                ):
                    key = fit_key(header.spec.stain.scope, group, path if header.slides else None)
                    origin = (
                        digest.tobytes(),
                        header.stains.get(key),
                        None if math.isnan(mpp) else mpp,
                    )
                    if status != Status.UNREADABLE:
                        self._rows[origin] = row, status

    def fill(self, block: Block, at: int, origin: Origin) -> bool:
        """Copy the row with this origin to place `at` of `block`, if there is one."""
        if origin not in self._rows:
            return False
        row, status = self._rows[origin]
        number, place = divmod(row, self._cache.header.block_rows)
        with self._lock:
            arrays = self._features(number)
            self.taken += arrays is not None
        if arrays is None:
            return False
        for array, values in zip(block.features.values(), arrays, strict=True):
            array[at] = values[place]
        block.status[at], block.digests[at] = status, list(origin[0])
        return True

    def _read_features(self, number: int) -> list[np.ndarray] | None:
        with suppress(HistoshiftError):
            return self._cache.block(number, list(self._cache.header.feature_arrays))
        return None
