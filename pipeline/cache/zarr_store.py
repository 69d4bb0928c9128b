"""A Zarr 3 folder. Each chunk is renamed into place, so a killed writer leaves none half done."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from pipeline.cache.stores import HEADER, Mode


class ZarrStore:
    def __init__(self, path: Path, mode: Mode) -> None:
        self._group = zarr.open_group(path, mode=mode, zarr_format=3, use_consolidated=False)
        self._arrays: dict[str, zarr.Array[Any]] = {}

    def write_header(self, text: str) -> None:
        self._group.attrs[HEADER] = text

    def create(self, name: str, like: np.ndarray, rows: int, block_rows: int) -> None:
        text = like.dtype.kind == "T"
        self._group.create_array(
            name,
            shape=(rows, *like.shape[1:]),
            chunks=(min(rows, block_rows), *like.shape[1:]),
            dtype=str if text else like.dtype,
            compressors=[ZstdCodec(), Crc32cCodec()] if text else [Crc32cCodec()],
            chunk_key_encoding={"name": "default", "separator": "."},  # not a folder a chunk
        )

    def read(self, name: str, rows: range) -> np.ndarray:
        return np.asarray(self._array(name)[rows.start : rows.stop])

    def write(self, name: str, start: int, values: np.ndarray) -> None:
        self._array(name)[start : start + len(values)] = values

    def close(self) -> None:
        self._group.store.close()

    def _array(self, name: str) -> zarr.Array[Any]:
        if name not in self._arrays:
            # By default a missing chunk reads as zeros, and a chunk of zeros is not written.
            self._arrays[name] = self._group.get_array(name).with_config(
                {"read_missing_chunks": False, "write_empty_chunks": True}
            )
        return self._arrays[name]
