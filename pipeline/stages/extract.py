"""`extract`: normalise and encode an input's patches into a cache."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypedDict, Unpack, overload

from pipeline.cache.reader import FeatureCache, is_cache, open_cache
from pipeline.cache.stores import wants_hdf5
from pipeline.config import ConfigLike, Settings, load_config, with_options
from pipeline.errors import HistoshiftError
from pipeline.patches.decode import first_readable
from pipeline.patches.inputs import open_input
from pipeline.patches.tiles import labelled_only
from pipeline.runtime import outputs
from pipeline.runtime.device import choose_device
from pipeline.runtime.outputs import PathLike
from pipeline.slides.records import Tile
from pipeline.stages import shards
from pipeline.stages.contradiction import refuse_contradiction
from pipeline.stages.extraction import Extraction, encoder_for
from pipeline.stages.write_cache import write_cache


class Options(TypedDict, total=False):
    config: ConfigLike
    settings: Settings | None  # `"section.key": value` changes to the config
    encoder: str | None
    weights: PathLike | None
    like: PathLike | FeatureCache | None  # the cache whose spec to take
    views: int | None
    precision: str | None
    mpp: float | None
    annotated_only: bool
    device: str


@overload
def extract(
    source: PathLike,
    output: PathLike,
    *,
    overwrite: bool = ...,
    ray: str | None = ...,
    **options: Unpack[Options],
) -> FeatureCache: ...
@overload
def extract(
    source: PathLike, output: PathLike, *, shard: str, **options: Unpack[Options]
) -> FeatureCache | None: ...
def extract(
    source: PathLike,
    output: PathLike,
    *,
    overwrite: bool = False,
    ray: str | None = None,
    shard: str | None = None,
    **options: Unpack[Options],
) -> FeatureCache | None:
    """Write the features of `source` to `output`, a `.zarr` or `.h5` path, and open them.

    A call that was stopped resumes when it is made again. With `shard="I/N"` it does one part, and
    returns None while others are missing. `ray` is the address of a cluster that does the work.
    """
    source, output = Path(source), Path(output)
    wants_hdf5(output)
    outputs.refuse_overlap(output, source)
    if shard is not None:
        if overwrite or ray:
            raise HistoshiftError("--shard goes with neither --overwrite nor --ray. Leave one out.")
        part = shards.parse(shard)
        return shards.write_shard(_prepare(source, **options), output, *part)
    with outputs.sole_writer(output):
        shards.refuse_running(output)
        earlier = None if overwrite else _mendable(output, source)
        if earlier is None:
            outputs.refuse_existing(output, overwrite, is_cache)
        job = _prepare(source, **options)
        if earlier is not None and not _continues(job, earlier):
            outputs.refuse_existing(output, overwrite, is_cache)
        return write_cache(job, output, overwrite=overwrite, earlier=earlier, ray=ray)


def _prepare(
    source: Path,
    *,
    config: ConfigLike = "default",
    settings: Settings | None = None,
    encoder: str | None = None,
    weights: PathLike | None = None,
    like: PathLike | FeatureCache | None = None,
    views: int | None = None,
    precision: str | None = None,
    mpp: float | None = None,
    annotated_only: bool = False,
    device: str = "auto",
) -> Extraction:
    options = {"encoder.name": encoder, "encoder.weights": weights, "encoder.precision": precision}
    asked, chosen = with_options(settings, {**options, "views.count": views}), choose_device(device)
    resolved = load_config(config, asked if like is None else {"views.count": 1, **asked})
    other = like if like is None or isinstance(like, FeatureCache) else open_cache(like)
    patches = open_input(source, mpp, Tile() if other is None else other.header.tile)
    patches = labelled_only(patches) if annotated_only else patches
    first_readable(patches)
    if other is None:
        return Extraction.new(patches, resolved, chosen)
    refuse_contradiction(other.spec, other.path, resolved, asked)
    file, how = resolved.encoder.weights or other.header.weights, resolved.encoder.precision
    model = encoder_for(other.spec, other.path, file, chosen, how)
    resolved = load_config(resolved, {"network.stages": other.header.main_stages})
    return Extraction(patches, other.spec, other.header.tile, model, resolved)


def _mendable(output: Path, source: Path) -> FeatureCache | None:
    """Return the cache at `output` if it is of `source`, and running again may have work to do."""
    with suppress(HistoshiftError):
        cache = open_cache(output)
        if cache.header.input == os.path.abspath(source):
            with suppress(HistoshiftError):
                if not cache.header.slides and cache.readable.all():
                    cache.verify()
                    return None
            return cache
    return None


def _continues(job: Extraction, earlier: FeatureCache) -> bool:
    """Tell whether `job` repeats the command that made `earlier`, and would drop nothing of it."""
    header = job.header()
    if not header.makes_rows_as(earlier.header):
        return False
    if not header.slides:
        return header.listing == earlier.header.listing
    worked = {name for name, slide in earlier.header.slides.items() if slide.status == "ok"}
    return worked <= set(job.patches.paths)
