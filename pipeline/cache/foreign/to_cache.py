"""Copying features from elsewhere into a cache of ours."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.cache import layout
from pipeline.cache.foreign.features import Features
from pipeline.cache.layout import Block, Header, Status
from pipeline.cache.writer import CacheWriter
from pipeline.errors import HistoshiftError
from pipeline.runtime.outputs import remove
from pipeline.slides.records import keys
from pipeline.stored import digest_of


def to_cache(found: Features, source: Path, output: Path) -> None:
    rows, origin = len(found.paths), found.origin
    listed: dict[str, Any] = {
        "paths": found.paths,
        "labels": found.labels,
        "groups": found.groups,
        "mpp": [None] * rows,
    }
    listed |= {} if found.xy is None else {"xy": found.xy}
    header = Header(
        spec=origin.spec,
        rows=rows,
        block_rows=layout.block_rows(rows),
        widths=origin.widths,
        main_stages=tuple(origin.widths),
        views=1,
        variations={},
        listing=layout.listing_hash(listed),
        input=os.path.abspath(source),
        root=os.path.abspath(source),
        weights=None,
        device="unknown",
        precision="unknown",
        stains={},
        tile=origin.tile,
        slides=found.slides,
    )
    writer = CacheWriter(output, header, listed, overwrite=True)
    for number, values in enumerate(_in_blocks(found.parts(), writer.header.block_rows)):
        block = Block.blank(writer.header.block(number), header.feature_arrays)
        if not (finite := np.isfinite(values).all(1)).all():
            name = keys(found.paths, found.xy)[block.rows[finite.argmin()]]
            remove(writer.draft)
            raise HistoshiftError(
                f"{name} in {source} has features that are not finite in float32. Mend or drop it."
            )
        block.put(slice(None), values)
        block.status[:] = Status.OK
        # With no images to hash, the features stand in. They still show a row in both domains.
        block.digests[:] = np.frombuffer(
            b"".join(digest_of(row.tobytes()) for row in values), np.uint8
        ).reshape(len(values), -1)
        writer.write(block)
    writer.finish()


def _in_blocks(parts: Iterator[np.ndarray], size: int) -> Iterator[np.ndarray]:
    left = None
    for part in parts:
        rows = part if left is None else np.concatenate([left, part])
        whole = len(rows) // size * size
        yield from (_single(rows[at : at + size]) for at in range(0, whole, size))
        left = rows[whole:]
    if left is not None and len(left):
        yield _single(left)


def _single(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):  # it shows as infinity
        return values.astype(np.float32)
