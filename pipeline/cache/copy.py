"""Copying a cache, into either store. Every block is checked as it is read."""

from pathlib import Path

from pipeline.cache.draft import draft_of
from pipeline.cache.layout import NAMES, Block
from pipeline.cache.reader import FeatureCache
from pipeline.cache.writer import CacheWriter
from pipeline.runtime.outputs import remove
from pipeline.runtime.progress import progress


def copy_cache(cache: FeatureCache, output: Path) -> None:
    header, names = (
        cache.header.model_copy(update={"finished": False}),
        list(cache.header.feature_arrays),
    )
    columns = {
        name: cache.column(name) for name in (*NAMES, "mpp", *(["xy"] if header.slides else []))
    }
    remove(draft_of(output))
    writer = CacheWriter(output, header, columns, overwrite=True)
    with progress("Copying", len(cache), "rows") as advance:
        for rows, (status, digests, *features) in cache.slabs(["status", "digests", *names], 1):
            writer.write(Block(rows, dict(zip(names, features, strict=True)), status, digests))
            advance(len(rows))
    writer.finish()
