"""`extract --shard`: processes share one draft, each with its own blocks. The last seals it."""

import glob
import re
from contextlib import ExitStack
from pathlib import Path

from pipeline.cache.draft import missing_shards, shard_blocks
from pipeline.cache.reader import FeatureCache, is_cache, open_cache
from pipeline.cache.writer import CacheWriter
from pipeline.errors import HistoshiftError, some
from pipeline.runtime import outputs
from pipeline.runtime.progress import log
from pipeline.stages.extraction import Extraction
from pipeline.stages.write_cache import opened, write_blocks


def parse(text: str) -> tuple[int, int]:
    """Read I/N. Job arrays count from 0 or from 1, so 0 stands for N."""
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip())
    shard, shards = map(int, found.groups()) if found else (0, 0)
    if not shards or shard > shards:
        raise HistoshiftError(
            f"--shard takes I/N, such as 3/8, with I up to N; '{text}' is not that."
        )
    return shard or shards, shards


def refuse_running(output: Path) -> None:
    if _any_running(output):
        raise HistoshiftError(f"Shards are still writing {output}. Wait for them.")


def write_shard(job: Extraction, output: Path, shard: int, shards: int) -> FeatureCache | None:
    """Return the cache if this shard completes it."""
    header = job.header(shards)
    # A shard's lock changes hands only under the output's, so no join misses a running shard.
    own = outputs.sole_writer(output, name=f"shard-{shard}-of-{shards}")
    with ExitStack() as running:
        with outputs.sole_writer(output, wait=True):
            if not outputs.is_vacant(output):
                if not is_cache(output) or open_cache(output).header.differs_from(header):
                    outputs.refuse_existing(output, False, is_cache)
                return opened(job, output)
            running.enter_context(own)
            writer = CacheWriter(output, header, job.columns, overwrite=False)
        write_blocks(job, writer, shard_blocks(writer.header, shard, shards))
        with outputs.sole_writer(output, wait=True):
            running.close()
            if missing := missing_shards(output, writer.header):
                log.info(f"Shard {shard} of {shards} is done. Still missing: {some(missing, 20)}.")
            if missing or _any_running(output):
                return None
            writer.finish()
    return opened(job, output)


def _any_running(output: Path) -> bool:
    locks = outputs.beside(output, "shard")
    return any(map(outputs.is_locked, list(locks.parent.glob(f"{glob.escape(locks.name)}-*-of-*"))))
