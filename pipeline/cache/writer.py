"""Writing a cache so that it can be resumed, and never passes as finished before it is.

Blocks go into a Zarr draft beside the output. Once every block reads back, the draft gets its
checksums and is renamed; or it is copied into an HDF5 file, and that is renamed.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from pipeline.cache.layout import CHECKSUMS, NAMES, Block, Header, checksum
from pipeline.cache.reader import DRAFT, is_cache
from pipeline.cache.stores import Store, open_store, wants_hdf5
from pipeline.cache.zarr_store import ZarrStore
from pipeline.errors import HistoshiftError
from pipeline.runtime.outputs import beside, publish, remove, whole_or_nothing


class CacheWriter:
    def __init__(
        self,
        output: Path,
        header: Header,
        columns: Mapping[str, Sequence[object]],
        digest_bytes: int,
        *,
        overwrite: bool,
    ) -> None:
        """Take up the draft of `output`, or start one. `columns` has the names and `mpp`."""
        self.output, self.header = output, header
        self.draft = beside(output, DRAFT)
        self._known = {name: np.array(columns[name], "T") for name in NAMES}
        self._known["mpp"] = np.array(columns["mpp"], np.float64)
        self._examples = {
            **self._known,
            "status": np.empty(0, np.uint8),
            "digests": np.empty((0, digest_bytes), np.uint8),
            **{name: np.empty((0, n), np.float32) for name, n in header.feature_arrays.items()},
        }
        self.resumed = self._can_resume(overwrite)
        if not self.resumed:
            remove(self.draft)
        self._store = ZarrStore(self.draft, "r+" if self.resumed else "w")
        if not self.resumed:
            self._create_arrays(self._store)
        self._store.write_header(header.dumps())  # last: a draft without one is started again

    def pending(self, digest: Callable[[int], bytes]) -> list[range]:
        """List the blocks that are not whole, or whose images have changed since."""
        return [
            rows for rows in self.header.blocks if not (self.resumed and self._has(rows, digest))
        ]

    def write(self, block: Block) -> None:
        rows = block.rows
        known = {name: values[rows.start : rows.stop] for name, values in self._known.items()}
        if (
            self.resumed
        ):  # the digests vouch for the block, so stale ones go first and new ones last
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
        store.create(CHECKSUMS, table, len(header.blocks), len(header.blocks))

    def _seal(self, store: Store) -> None:
        """Read the whole draft back, into `store` if that is another, and mark it finished."""
        sums = np.empty((len(self.header.blocks), len(self.header.arrays)), np.uint32)
        for number, rows in enumerate(self.header.blocks):
            for column, name in enumerate(self.header.arrays):
                values = self._store.read(name, rows)
                sums[number, column] = checksum(values)
                if store is not self._store:
                    store.write(name, rows.start, values)
        store.write(CHECKSUMS, 0, sums)
        store.write_header(self.header.model_copy(update={"finished": True}).dumps())

    def _has(self, rows: range, digest: Callable[[int], bytes]) -> bool:
        try:
            stored = {name: self._store.read(name, rows) for name in self.header.arrays}
        except Exception:  # missing or damaged, in whichever way: it is made again
            return False
        return stored["digests"].tobytes() == b"".join(map(digest, rows))

    def _can_resume(self, overwrite: bool) -> bool:
        if not is_cache(self.draft):
            return False
        with open_store(self.draft) as store:
            before = Header.loads(store.read_header() or "", self.draft)
        found = before.differs_from(self.header)
        if found and found[0] != "stains" and not overwrite:
            field, then, now = found
            change = (
                "other patches" if field in ("rows", "listing") else f"{field} {then}, not {now}"
            )
            raise HistoshiftError(
                f"{self.output} is unfinished, and was begun with {change}. Repeat the first "
                "command to resume it, or add --overwrite to start again."
            )
        return found is None  # other stains mean that images changed, and every row is stale
