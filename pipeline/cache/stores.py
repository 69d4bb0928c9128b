"""The one interface over Zarr and HDF5."""

import json
from contextlib import closing
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from pipeline.errors import HistoshiftError

HEADER = "histoshift"  # the root attribute that holds the header
ZARR_SUFFIXES = (".zarr",)
HDF5_SUFFIXES = (".h5", ".hdf5")
type Mode = Literal["r", "r+", "w"]


class Store(Protocol):
    """Arrays chunked along their rows. Text is NumPy's StringDType."""

    def write_header(self, text: str) -> None: ...
    def create(self, name: str, like: np.ndarray, rows: int, block_rows: int) -> None:
        """Make an array of `rows` rows, each shaped and typed as those of `like`."""

    def read(self, name: str, rows: range) -> np.ndarray: ...
    def write(self, name: str, start: int, values: np.ndarray) -> None: ...
    def close(self) -> None: ...


def open_store(path: Path, mode: Mode = "r", *, hdf5: bool | None = None) -> closing[Store]:
    """Open a store. One that exists needs no `hdf5`: a file is HDF5, and a folder is Zarr."""
    if path.is_file() if hdf5 is None else hdf5:
        from pipeline.cache.hdf5_store import Hdf5Store

        return closing(Hdf5Store(path, mode))
    from pipeline.cache.zarr_store import ZarrStore

    return closing(ZarrStore(path, mode))


def read_header(path: Path) -> str | None:
    if path.is_file():
        import h5py

        with h5py.File(path) as file:
            text = file.attrs.get(HEADER)
    else:  # importing zarr would take longer than all the rest of `info`
        text = json.loads((path / "zarr.json").read_bytes()).get("attributes", {}).get(HEADER)
    return text.decode() if isinstance(text, bytes) else text if isinstance(text, str) else None


def names_cache(path: Path) -> bool:
    return path.suffix.lower() in ZARR_SUFFIXES + HDF5_SUFFIXES or (path / "zarr.json").is_file()


def wants_hdf5(output: Path) -> bool:
    if output.suffix.lower() not in ZARR_SUFFIXES + HDF5_SUFFIXES:
        raise HistoshiftError(f"{output} does not say which store to use. End it in .zarr or .h5.")
    return output.suffix.lower() in HDF5_SUFFIXES
