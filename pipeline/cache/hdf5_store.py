"""An HDF5 file. A killed writer can ruin one, so it is written in one go and then renamed."""

from pathlib import Path

import h5py
import numpy as np

from pipeline.cache.stores import HEADER, Mode


def own_array(file: h5py.File, name: str) -> h5py.Dataset:
    """Open an array, unless it leads to another file: HDF5 has three ways to."""
    for end in range(len(parts := name.split("/"))):
        if not isinstance(file.get("/".join(parts[: end + 1]), getlink=True), h5py.HardLink):
            raise KeyError(f"{name} is missing, or is a link")
    array = file[name]
    if not isinstance(array, h5py.Dataset) or array.is_virtual or array.external:
        raise KeyError(f"{name} is not an array in this file")
    return array


class Hdf5Store:
    def __init__(self, path: Path, mode: Mode) -> None:
        self._path = path
        # From 1.10 on, HDF5 checksums its own indexes. Damage to older ones can hang it.
        # With no chunk cache a full disk fails the write, and not a destructor, which only prints.
        writing = {} if mode == "r" else {"libver": ("v110", "v110"), "rdcc_nbytes": 0}
        self._file = h5py.File(path, mode, **writing)

    def write_header(self, text: str) -> None:
        self._file.attrs[HEADER] = np.bytes_(text)  # text of varying length has no checksum

    def create(self, name: str, like: np.ndarray, rows: int, block_rows: int) -> None:
        text = like.dtype.kind == "T"
        # Text has a fixed length, that of the longest in `like`: only then can HDF5 checksum it.
        longest = max(len(item.encode()) for item in like.tolist()) if text else 0
        self._file.create_dataset(
            name,
            shape=(rows, *like.shape[1:]),
            chunks=(min(rows, block_rows), *like.shape[1:]),
            dtype=h5py.string_dtype(length=max(1, longest)) if text else like.dtype,
            compression="gzip" if text else None,
            fletcher32=True,
        )

    def read(self, name: str, rows: range) -> np.ndarray:
        values: np.ndarray = own_array(self._file, name)[rows.start : rows.stop]
        return values.astype("T") if values.dtype.kind == "S" else values

    def write(self, name: str, start: int, values: np.ndarray) -> None:
        array = self._file[name]
        if values.dtype.kind == "T":
            values = np.array([item.encode() for item in values.tolist()], array.dtype)
        array[start : start + len(values)] = values

    def close(self) -> None:
        try:
            self._file.close()
        except RuntimeError as error:  # how h5py reports a write that fails this late
            raise OSError(f"{self._path} could not be written; the disk may be full") from error
