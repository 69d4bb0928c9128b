"""Reading a finished cache. Every value is checked against its checksum as it is read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import batched
from pathlib import Path

import numpy as np

from pipeline.cache.draft import draft_of, unfinished
from pipeline.cache.layout import CHECKSUMS, Header, Status, checksum, feature_array
from pipeline.cache.stores import Store, names_cache, open_store, read_header
from pipeline.classes import classes_in
from pipeline.errors import HistoshiftError, some
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.spill import gather
from pipeline.slides import records
from pipeline.stored import damaged

_ROWS_A_READ = 2048


class FeatureCache:
    """The features of N patches, with their names and the spec that made them.

    It is a map-style torch Dataset too, of each row's features and class number.
    """

    def __init__(self, path: Path, header: Header) -> None:
        self.path, self.header, self.spec = path, header, header.spec
        self.slides = header.slides  # each one's status, and the reason for it

    def __len__(self) -> int:
        return self.header.rows

    def __getitem__(self, row: int) -> tuple[np.ndarray, int]:
        """Return a row of `features`, and its label's place in `classes`; -1 if it has none."""
        return self.features[row], self._class_numbers[row]

    @cached_property
    def classes(self) -> list[str]:
        return classes_in(self.labels or ())

    @cached_property
    def _class_numbers(self) -> list[int]:
        numbers = {name: number for number, name in enumerate(self.classes)}
        return [numbers.get(label, -1) for label in self.labels or [""] * len(self)]

    def __repr__(self) -> str:
        return f"<FeatureCache {self.path}: {len(self)} patches, {self.spec.encoder}>"

    @cached_property
    def features(self) -> np.ndarray:
        """N x D float32: view 1, of the stages that the extracting config trains on."""
        return self.read()[:, 0]

    @cached_property
    def paths(self) -> list[str]:
        return list(self.column("paths").tolist())

    @cached_property
    def labels(self) -> list[str] | None:
        """Each patch's label, "" where it has none; or None if no patch has one."""
        return self._if_any("labels")

    @cached_property
    def groups(self) -> list[str] | None:
        return self._if_any("groups")

    @cached_property
    def xy(self) -> np.ndarray | None:
        """Each tile's top-left corner in level-0 pixels, if the rows are tiles of slides."""
        return self.column("xy") if self.header.slides else None

    @cached_property
    def keys(self) -> Sequence[str]:
        return records.keys(self.paths, self.xy)

    @cached_property
    def status(self) -> np.ndarray:
        return self.column("status")

    @cached_property
    def digests(self) -> np.ndarray:
        return self.column("digests")

    @property
    def readable(self) -> np.ndarray:
        """Mark the rows that have features. The others hold NaN."""
        return np.not_equal(self.status, Status.UNREADABLE)

    def width(self, stages: Sequence[int]) -> int:
        held = self.header.widths
        if set(stages) - set(held):
            raise HistoshiftError(
                f"{self.path} holds stages {some(held)}, and stages {some(stages)} are "
                f"needed. Add --set network.stages=[{some(held)}], or extract again."
            )
        return sum(held[stage] for stage in stages)

    def require_width(self, stages: Sequence[int], width: int, owner: object) -> None:
        """Other tools' features may differ in nothing else that we can see."""
        if (own := self.width(stages)) != width:
            raise HistoshiftError(
                f"{owner} has features of width {width}, and {self.path} of width {own}. Make both "
                "with one encoder."
            )

    def read(
        self,
        stages: Sequence[int] | None = None,
        views: int = 1,
        keep: np.ndarray | None = None,
        scratch: Path | None = None,
    ) -> np.ndarray:
        """Return rows x views x D, with `stages` joined. `keep` is a mask of the rows wanted.

        A large result is mapped from a temporary file in `scratch`, so it need not fit in memory.
        """
        keep = None if keep is None or keep.all() else keep
        parts = (
            values if keep is None else values[keep[rows.start : rows.stop]]
            for rows, values in self.stream(stages, views)
        )
        return gather(parts, len(self) if keep is None else int(keep.sum()), scratch)

    def stream(
        self, stages: Sequence[int] | None = None, views: int = 1
    ) -> Iterator[tuple[range, np.ndarray]]:
        """Yield what `read` returns, a few blocks at a time."""
        stages = stages or self.header.main_stages
        self.width(stages)
        if not 1 <= views <= self.header.views:
            raise HistoshiftError(f"{self.path} has {self.header.views} views, not {views}.")
        names = [feature_array(view, stage) for view in range(views) for stage in stages]
        for rows, parts in self.slabs(names, max(1, _ROWS_A_READ // views)):
            yield rows, np.concatenate(parts, 1).reshape(len(rows), views, -1)

    def verify(self) -> None:
        """Read everything, and refuse the cache if any part is damaged."""
        for _ in self.slabs(self.header.arrays, _ROWS_A_READ // self.header.views):
            pass

    def block(self, number: int, names: Sequence[str]) -> list[np.ndarray]:
        """Return one block of each of these arrays."""
        [(_, parts)] = self.slabs(names, 1, [number])
        return parts

    def column(self, name: str) -> np.ndarray:
        """Return the whole of an array that holds no features."""
        return np.concatenate([parts[0] for _, parts in self.slabs([name], 32 * _ROWS_A_READ)])

    def _if_any(self, name: str) -> list[str] | None:
        values: list[str] = self.column(name).tolist()
        return values if any(values) else None

    @cached_property
    def _checksums(self) -> np.ndarray:
        with _reading(self.path, "its checksums cannot be read"), open_store(self.path) as store:
            sums = store.read(CHECKSUMS, range(self.header.block_count))
            return sums.reshape(self.header.block_count, len(self.header.arrays))

    def slabs(
        self, names: Sequence[str], most_rows: int, numbers: Sequence[int] | None = None
    ) -> Iterator[tuple[range, list[np.ndarray]]]:
        """Yield these arrays in whole blocks, about `most_rows` at a time."""
        header = self.header
        with _reading(self.path, "it does not open"), open_store(self.path) as store:
            if _read_header(self.path) != header:
                raise HistoshiftError(f"{self.path} was replaced while it was open. Try again.")
            sums = dict(zip(header.arrays, self._checksums.T, strict=True))
            for slab in batched(
                numbers or range(header.block_count), max(1, most_rows // header.block_rows)
            ):
                rows = range(header.block(slab[0]).start, header.block(slab[-1]).stop)
                yield rows, [self._checked(store, name, rows, sums[name]) for name in names]

    def _checked(self, store: Store, name: str, rows: range, sums: np.ndarray) -> np.ndarray:
        size = self.header.block_rows
        starts = rows[::size]
        with suppress(HistoshiftError), _reading(self.path, ""):
            values = store.read(name, rows)
            blocks = (values[start - rows.start :][:size] for start in starts)
            if [checksum(block) for block in blocks] == [sums[start // size] for start in starts]:
                return values
        for start in starts if len(starts) > 1 else ():  # find the block at fault
            self._checked(store, name, self.header.block(start // size), sums)
        where = f"{name} is missing or altered in rows {rows.start + 1} to {rows.stop}"
        raise HistoshiftError(
            f"{self.path} is damaged: {where}. Copy it again; or repeat the command that made it, "
            "and `extract` redoes that part alone."
        )


def open_cache(path: PathLike) -> FeatureCache:
    """Open a finished Zarr or HDF5 cache."""
    path = Path(path)
    if not path.exists():
        if draft_of(path).exists():
            raise unfinished(path)
        raise HistoshiftError(f"{path} does not exist. Check the path, or make it with `extract`.")
    header = None
    if names_cache(path):
        with _reading(path, "it does not open"):
            header = _read_header(path)
    if header is None:
        raise HistoshiftError(f"{path} is not a histoshift cache. Make one with `extract`.")
    if not header.finished:
        raise unfinished(path)
    return FeatureCache(path, header)


def is_cache(path: Path) -> bool:
    """Tell whether `path` is a cache of ours, whole or not."""
    try:
        with _reading(path, ""):
            return read_header(path) is not None
    except HistoshiftError:
        return False


def _read_header(path: Path) -> Header | None:
    text = read_header(path)
    return None if text is None else Header.loads(text, path)


@contextmanager
def _reading(path: Path, how: str) -> Iterator[None]:
    try:
        yield
    except (HistoshiftError, MemoryError, PermissionError, ImportError):
        raise
    except Exception as error:  # each codec and store reports damage in its own way
        raise damaged(path, how) from error
