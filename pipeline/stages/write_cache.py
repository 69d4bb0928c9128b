"""Carrying out an Extraction, with as little work as what is on the disk allows."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from pipeline.cache.layout import Header
from pipeline.cache.reader import FeatureCache, open_cache
from pipeline.cache.salvage import Salvage
from pipeline.cache.writer import CacheWriter
from pipeline.errors import HistoshiftError
from pipeline.patches.decode import current_digest
from pipeline.runtime.progress import log
from pipeline.stages.encode import Encoding
from pipeline.stages.extraction import Extraction
from pipeline.stain.batches import report_skipped
from pipeline.stored import NewerFormatError


def keep_current(job: Extraction, output: Path, earlier: Path | None = None) -> FeatureCache:
    """Make or update a cache of our own, taking what is still current from it or from `earlier`."""
    for path in filter(None, (output, earlier)):
        try:
            cache = open_cache(path)
        except NewerFormatError:
            raise
        except HistoshiftError:
            continue
        return write_cache(job, output, overwrite=True, earlier=cache)
    return write_cache(job, output, overwrite=True)


def write_cache(
    job: Extraction,
    output: Path,
    *,
    overwrite: bool,
    earlier: FeatureCache | None = None,
    ray: str | None = None,
) -> FeatureCache:
    """Rows of `earlier` are taken over where their images and settings are unchanged."""
    header = job.header()
    if earlier is not None and earlier.path == output and _is_current(earlier, header, job):
        log.info(f"Reusing {output}: its images and settings have not changed.")
    elif ray:
        from pipeline.stages.cluster import write_on_cluster

        write_on_cluster(job, output, ray, overwrite=overwrite)
    else:
        writer = CacheWriter(output, header, job.columns, overwrite=overwrite)
        usable = earlier is not None and earlier.header.makes_rows_as(header)
        write_blocks(job, writer, salvage=Salvage(earlier) if earlier and usable else None)
        writer.finish()
    return opened(job, output)


def pending_blocks(
    job: Extraction, writer: CacheWriter, numbers: Iterable[int] | None = None
) -> list[range]:
    pending = writer.pending(partial(current_digest, job.patches), numbers)
    if writer.resumed and numbers is None:
        done = len(job.patches) - sum(map(len, pending))
        log.info(f"Resuming {writer.output}: {done:,} of {len(job.patches):,} patches are done.")
    return pending


def write_blocks(
    job: Extraction,
    writer: CacheWriter,
    numbers: Iterable[int] | None = None,
    salvage: Salvage | None = None,
) -> None:
    source = replace(job.normalised, fits=writer.header.stains)
    encoding = Encoding(source, job.spec, job.encoder, job.config.views, salvage)
    for block in encoding.blocks(pending_blocks(job, writer, numbers)):
        writer.write(block)
    if salvage and salvage.taken:
        log.info(f"{salvage.taken:,} patches were unchanged, and kept their features.")


def opened(job: Extraction, output: Path) -> FeatureCache:
    """Open the finished cache, and say what it lacks."""
    cache = open_cache(output)
    report_skipped(job.patches, np.flatnonzero(~cache.readable).tolist(), cache.header.counts.bare)
    return cache


def _is_current(cache: FeatureCache, header: Header, job: Extraction) -> bool:
    before = cache.header
    moved = len({Path(one.root, job.patches.paths[0]).resolve() for one in (before, header)}) > 1
    if moved or before.differs_from(header) or before.slides != header.slides:
        return False
    with suppress(HistoshiftError):
        cache.verify()
        digests = enumerate(cache.digests)
        return all(old.tobytes() == current_digest(job.patches, row) for row, old in digests)
    return False
