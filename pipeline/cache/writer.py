"""Writing a cache so that it can be resumed, and never passes as finished before it is.

Blocks go into a Zarr draft beside the output. Once every block reads back, the draft gets its
checksums and is renamed; or it is copied into an HDF5 file, and that is renamed.
"""

from collections.abc import Callable, Iterable
from itertools import batched
from pathlib import Path

import numpy as np

from pipeline.cache.draft import draft_header, draft_of
from pipeline.cache.layout import CHECKSUMS, NAMES, Block, Columns, Counts, Header, Status, checksum
from pipeline.cache.stores import Store, open_store, wants_hdf5
from pipeline.cache.zarr_store import ZarrStore
from pipeline.errors import HistoshiftError
from pipeline.runtime.outputs import publish, remove, require_space, whole_or_nothing
from pipeline.slides.records import outcomes
from pipeline.stored import DIGEST_BYTES

_TYPES = {"mpp": np.float64, "xy": np.int64}  # the other columns are text
_ROWS_A_READ = 4096
STAIN_TOLERANCE = 2e-3  # processors round a fit differently


class CacheWriter:
    def __init__(self, output: Path, header: Header, columns: Columns, *, overwrite: bool) -> None:
        """Take up the draft of `output`, or start one. Hold the lock on `output` for this.

        A draft keeps its own blocks and stains, so take both from `self.header`.
        """
        self.output, self.draft = output, draft_of(output)
        before = _resumable(output, header, overwrite)
        self.resumed = before is not None
        kept = {"block_rows": before.block_rows, "stains": before.stains} if before else {}
        self.header = header = header.model_copy(update=kept)
        self._known = {name: np.array(one, _TYPES.get(name, "T")) for name, one in columns.items()}
        self._examples = {
            **self._known,
            "status": np.empty(0, np.uint8),
            "digests": np.empty((0, DIGEST_BYTES), np.uint8),
            **{name: np.empty((0, n), np.float32) for name, n in header.feature_arrays.items()},
        }
        if not self.resumed:
            remove(self.draft)
            size = 4 * header.rows * sum(header.feature_arrays.values())
            require_space(output, size * (1 + wants_hdf5(output)), "the cache")
        self._store = ZarrStore(self.draft, "r+" if self.resumed else "w")
        if not self.resumed:
            self._create_arrays(self._store)
        self._store.write_header(header.dumps())  # last: a draft without one is started again

    def pending(
        self, digest: Callable[[int], bytes], numbers: Iterable[int] | None = None
    ) -> list[range]:
        """List the blocks that are not whole, or whose images have changed since."""
        blocks = map(
            self.header.block, range(self.header.block_count) if numbers is None else numbers
        )
        return [rows for rows in blocks if not (self.resumed and self._has(rows, digest))]

    def write(self, block: Block) -> None:
        rows = block.rows
        known = {name: values[rows.start : rows.stop] for name, values in self._known.items()}
        # The digests vouch for the block, so stale ones go first and new ones last.
        if self.resumed:
            self._store.write("digests", rows.start, np.zeros_like(block.digests))
        arrays = {**known, **block.features, "status": block.status, "digests": block.digests}
        for name, values in arrays.items():
            self._store.write(name, rows.start, values)

    def finish(self) -> None:
        if wants_hdf5(self.output):
            with whole_or_nothing(self.output) as file, open_store(file, "w", hdf5=True) as store:
                self._create_arrays(store)
                self._seal(store)
            remove(self.draft)
        else:
            for stray in self.draft.rglob("*.partial"):  # chunks that a killed writer had begun
                stray.unlink()
            self._seal(self._store)
            publish(self.draft, self.output)

    def _create_arrays(self, store: Store) -> None:
        header = self.header
        for name, example in self._examples.items():
            store.create(name, example, header.rows, header.block_rows)
        table = np.empty((0, len(header.arrays)), np.uint32)
        store.create(CHECKSUMS, table, header.block_count, header.block_count)

    def _seal(self, store: Store) -> None:
        """Read the whole draft back, into `store` if that is another, and mark it finished."""
        sums = np.empty((self.header.block_count, len(self.header.arrays)), np.uint32)
        size = self.header.block_rows
        for numbers in batched(range(self.header.block_count), max(1, _ROWS_A_READ // size)):
            rows = range(numbers[0] * size, self.header.block(numbers[-1]).stop)
            for column, name in enumerate(self.header.arrays):
                values = self._read_back(name, rows)
                sums[numbers, column] = [
                    checksum(values[at : at + size]) for at in range(0, len(rows), size)
                ]
                if store is not self._store:
                    store.write(name, rows.start, values)
        store.write(CHECKSUMS, 0, sums)
        status = self._read_back("status", range(self.header.rows))
        paths, labels, groups = (self._known[name].tolist() for name in NAMES)
        final = {
            "slides": outcomes(self.header.slides, paths, status != Status.UNREADABLE),
            "counts": Counts.of(labels, groups, status),
            "finished": True,
        }
        store.write_header(self.header.model_copy(update=final).dumps())

    def _read_back(self, name: str, rows: range) -> np.ndarray:
        try:
            return self._store.read(name, rows)
        except Exception as error:  # missing or damaged, in whichever way
            raise HistoshiftError(
                f"{self.draft} lacks {name} in rows {rows.start + 1} to {rows.stop}. Run the same "
                "command again, without any --shard, and it redoes that part."
            ) from error

    def _has(self, rows: range, digest: Callable[[int], bytes]) -> bool:
        try:
            stored = {name: self._store.read(name, rows) for name in self.header.arrays}
        except Exception:  # missing or damaged, in whichever way: it is made again
            return False
        return stored["digests"].tobytes() == b"".join(map(digest, rows))


def _resumable(output: Path, header: Header, overwrite: bool) -> Header | None:
    before = draft_header(output)
    if before is None:
        return None
    if _same_stains(before, header):
        header = header.model_copy(update={"stains": before.stains})
    if (found := before.differs_from(header)) is None:
        return before
    field, then, now = found
    # Other stains mean that images changed, so every row is stale; but a shard wipes nothing.
    if overwrite or (field == "stains" and header.shards == 1):
        return None
    change = (
        "other patches" if field in ("rows", "listing", "stains") else f"{field} {then}, not {now}"
    )
    raise HistoshiftError(
        f"{output} is unfinished, and was begun with {change}. Repeat the first command to resume "
        "it, or add --overwrite (without --shard) to start again."
    )


def _same_stains(first: Header, second: Header) -> bool:
    def alike(key: str) -> bool:
        ours, theirs = first.stains[key], second.stains[key]
        return np.allclose(ours, theirs, 0, STAIN_TOLERANCE) if ours and theirs else ours == theirs

    return first.stains.keys() == second.stains.keys() and all(map(alike, first.stains))
