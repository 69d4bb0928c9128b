"""Reading a finished cache. Every value is checked against its checksum as it is read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import batched
from pathlib import Path

import numpy as np

from pipeline.cache.layout import CHECKSUMS, Header, Status, checksum, feature_array
from pipeline.cache.stores import Store, names_cache, open_store
from pipeline.errors import HistoshiftError, some
from pipeline.runtime.outputs import PathLike, beside
from pipeline.stored import damaged

DRAFT = "partial"  # the suffix of a cache that is being written
_BLOCKS_A_READ = 8


class FeatureCache:
    """The features of N patches, with their names and the spec that made them."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path, self.header, self.spec = path, header, header.spec

    def __len__(self) -> int:
        return self.header.rows

    def __repr__(self) -> str:
        return f"<FeatureCache {self.path}: {len(self)} patches, {self.spec.encoder}>"

    @cached_property
    def features(self) -> np.ndarray:
        """N x D float32: view 1, of the stages that the extracting config trains on."""
        return self.read()[:, 0]

    @cached_property
    def paths(self) -> list[str]:
        return list(self._column("paths").tolist())

    @cached_property
    def labels(self) -> list[str] | None:
        """Each patch's label, "" where it has none; or None if no patch has one."""
        return self._if_any("labels")

    @cached_property
    def groups(self) -> list[str] | None:
        return self._if_any("groups")

    @cached_property
    def status(self) -> np.ndarray:
        return self._column("status")

    @cached_property
    def digests(self) -> np.ndarray:
        return self._column("digests")

    @property
    def readable(self) -> np.ndarray:
        """Mark the rows that have features. The others hold NaN."""
        return np.not_equal(self.status, Status.UNREADABLE)

    def read(
        self, stages: Sequence[int] | None = None, views: int = 1, keep: np.ndarray | None = None
    ) -> np.ndarray:
        """Return rows x views x D, with `stages` joined. `keep` is a mask of the rows wanted."""
        keep = np.ones(len(self), bool) if keep is None else keep
        result, done = None, 0
        for rows, values in self.stream(stages, views):
            if result is None:
                result = np.empty((int(keep.sum()), *values.shape[1:]), np.float32)
            wanted = keep[rows.start : rows.stop]
            count = int(wanted.sum())
            result[done : done + count] = values if wanted.all() else values[wanted]
            done += count
        assert result is not None
        return result

    def stream(
        self, stages: Sequence[int] | None = None, views: int = 1
    ) -> Iterator[tuple[range, np.ndarray]]:
        """Yield what `read` returns, a few blocks at a time."""
        stages = stages or self.header.main_stages
        if set(stages) - set(self.spec.stages):
            raise HistoshiftError(
                f"{self.path} holds stages {some(self.spec.stages)}, and stages {some(stages)} are "
                f"needed. Add --set network.stages=[{some(self.spec.stages)}], or extract again."
            )
        if not 1 <= views <= self.header.views:
            raise HistoshiftError(f"{self.path} has {self.header.views} views, not {views}.")
        names = [feature_array(view, stage) for view in range(views) for stage in stages]
        for rows, parts in self._slabs(names):
            yield rows, np.concatenate(parts, 1).reshape(len(rows), views, -1)

    def verify(self) -> None:
        """Read everything, and refuse the cache if any part is damaged."""
        for _ in self._slabs(self.header.arrays):
            pass

    def _if_any(self, name: str) -> list[str] | None:
        values: list[str] = self._column(name).tolist()
        return values if any(values) else None

    def _column(self, name: str) -> np.ndarray:
        return np.concatenate([parts[0] for _, parts in self._slabs([name])])

    def _slabs(self, names: Sequence[str]) -> Iterator[tuple[range, list[np.ndarray]]]:
        blocks = self.header.blocks
        columns = {name: column for column, name in enumerate(self.header.arrays)}
        with _reading(self.path, "it does not open"), open_store(self.path) as store:
            if _read_header(store, self.path) != self.header:
                raise HistoshiftError(f"{self.path} was replaced while it was open. Try again.")
            with _reading(self.path, "its checksums cannot be read"):
                sums = store.read(CHECKSUMS, range(len(blocks)))
            for slab in batched(enumerate(blocks), _BLOCKS_A_READ):
                rows, parts = range(slab[0][1].start, slab[-1][1].stop), []
                for name in names:
                    where = f"{name} is missing or altered in rows {rows.start + 1} to {rows.stop}"
                    with _reading(self.path, where):
                        parts.append(store.read(name, rows))
                        for number, block in slab:
                            values = parts[-1][block.start - rows.start : block.stop - rows.start]
                            if checksum(values) != sums[number, columns[name]]:
                                raise damaged(self.path, where)
                yield rows, parts


def open_cache(path: PathLike) -> FeatureCache:
    """Open a finished Zarr or HDF5 cache."""
    path = Path(path)
    unfinished = HistoshiftError(
        f"{path} is unfinished: its extraction was stopped, or is still running. "
        "Run the same command again, and it resumes."
    )
    if not path.exists():
        if beside(path, DRAFT).exists():
            raise unfinished
        raise HistoshiftError(f"{path} does not exist. Check the path, or make it with `extract`.")
    header = None
    if names_cache(path):
        with _reading(path, "it does not open"), open_store(path) as store:
            header = _read_header(store, path)
    if header is None:
        raise HistoshiftError(f"{path} is not a histoshift cache. Make one with `extract`.")
    if not header.finished:
        raise unfinished
    return FeatureCache(path, header)


def is_cache(path: Path) -> bool:
    """Tell whether `path` is a cache of ours, whole or not."""
    try:
        with _reading(path, ""), open_store(path) as store:
            return store.read_header() is not None
    except HistoshiftError:
        return False


def _read_header(store: Store, path: Path) -> Header | None:
    text = store.read_header()
    return None if text is None else Header.loads(text, path)


@contextmanager
def _reading(path: Path, how: str) -> Iterator[None]:
    try:
        yield
    except (HistoshiftError, MemoryError, PermissionError, ImportError):
        raise
    except Exception as error:  # each codec and store reports damage in its own way
        raise damaged(path, how) from error
