"""A cache that is being written: a Zarr folder beside the output, which shards may share."""

from contextlib import suppress
from pathlib import Path

from pipeline.cache.layout import Header
from pipeline.cache.stores import open_store, read_header
from pipeline.errors import HistoshiftError, some
from pipeline.runtime.outputs import beside
from pipeline.stored import NewerFormatError


def draft_of(output: Path) -> Path:
    return beside(output, "partial")


def draft_header(output: Path) -> Header | None:
    """Return the draft's header. Without one that reads, there is no draft to take up."""
    try:
        return Header.loads(read_header(draft_of(output)) or "", draft_of(output))
    except NewerFormatError:
        raise
    except Exception:  # missing or damaged, in whichever way
        return None


def shard_blocks(header: Header, shard: int, shards: int) -> range:
    """Return the numbers of the blocks of a shard, counted from 1."""
    return range((shard - 1) * header.block_count // shards, shard * header.block_count // shards)


def missing_shards(output: Path, header: Header) -> list[int]:
    """List the shards with a gap. A block's digests are written last, and vouch for the rest."""
    with open_store(draft_of(output), hdf5=False) as store:

        def is_written(number: int) -> bool:
            with suppress(Exception):  # missing or damaged, in whichever way
                return bool(store.read("digests", header.block(number)).any())
            return False

        shards = range(1, header.shards + 1)
        return [
            one
            for one in shards
            if not all(map(is_written, shard_blocks(header, one, header.shards)))
        ]


def unfinished(output: Path) -> HistoshiftError:
    header = draft_header(output)
    if header and header.shards > 1 and (missing := missing_shards(output, header)):
        return HistoshiftError(
            f"{output} is unfinished: it lacks shard {some(missing, 20)} of {header.shards}. Run "
            "those, or the same command without --shard. The finished work is kept."
        )
    return HistoshiftError(
        f"{output} is unfinished: its extraction was stopped, or is still running. "
        "Run the same command again, and it resumes."
    )
