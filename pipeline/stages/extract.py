"""`extract`: normalise and encode an input's patches into a cache."""

import hashlib
import json
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.cache.layout import Header, Status
from pipeline.cache.reader import FeatureCache, is_cache, open_cache
from pipeline.cache.stores import wants_hdf5
from pipeline.cache.writer import CacheWriter
from pipeline.config import Config, ConfigLike, Settings, load_config, with_options
from pipeline.encoders.encoder import Encoder
from pipeline.errors import HistoshiftError
from pipeline.patches.decode import DIGEST_BYTES, current_digest, first_readable
from pipeline.patches.inputs import open_input
from pipeline.patches.patchset import PatchSet
from pipeline.runtime import outputs
from pipeline.runtime.device import choose_device
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.progress import log
from pipeline.spec import FeatureSpec
from pipeline.stages import specs
from pipeline.stages.contradiction import refuse_contradiction
from pipeline.stages.encode import Encoding
from pipeline.stain.batches import NormalisedPatches, report_skipped
from pipeline.stain.cohort import fit_shared


def extract(
    source: PathLike,
    output: PathLike,
    *,
    config: ConfigLike = "default",
    settings: Settings | None = None,
    encoder: str | None = None,
    weights: PathLike | None = None,
    like: PathLike | FeatureCache | None = None,
    views: int | None = None,
    precision: str | None = None,
    mpp: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> FeatureCache:
    """Write the features of `source` to `output`, a `.zarr` or `.h5` path, and open them.

    `like` takes the spec of another cache. `settings` holds `"section.key": value` changes to
    `config`. A call that was stopped resumes when it is made again.
    """
    output = Path(output)
    options = {"encoder.name": encoder, "encoder.weights": weights, "encoder.precision": precision}
    asked = with_options(settings, {**options, "views.count": views})
    resolved = load_config(config, {"views.count": 1, **asked} if like is not None else asked)
    wants_hdf5(output)
    patches = open_input(source, mpp)
    outputs.refuse_overlap(output, patches.origin)
    with outputs.sole_writer(output):
        outputs.refuse_existing(output, overwrite, is_cache)
        first_readable(patches)
        if like is None:
            spec, model = specs.new_spec(patches, resolved, choose_device(device))
            return write_cache(patches, output, spec, model, resolved, overwrite=overwrite)
        other = like if isinstance(like, FeatureCache) else open_cache(like)
        refuse_contradiction(other.spec, other.path, resolved, asked)
        file, how = resolved.encoder.weights or other.header.weights, resolved.encoder.precision
        model = specs.encoder_for(other.spec, other.path, file, choose_device(device), how)
        resolved = load_config(resolved, {"network.stages": other.header.main_stages})
        return write_cache(patches, output, other.spec, model, resolved, overwrite=overwrite)


def write_cache(
    patches: PatchSet,
    output: Path,
    spec: FeatureSpec,
    encoder: Encoder,
    config: Config,
    *,
    overwrite: bool,
    reuse: bool = False,
) -> FeatureCache:
    """Do the work of `extract`. With `reuse`, keep a cache that is whole and still current."""
    specs.note_scale(patches, spec)
    source = NormalisedPatches(patches, spec.stain, fit_shared(patches, spec.stain), encoder.device)
    columns: dict[str, Sequence[Any]] = {
        "paths": patches.paths,
        "labels": patches.labels,
        "groups": patches.groups,
        "mpp": patches.mpp,
    }
    header = Header(
        spec=spec,
        rows=len(patches),
        block_rows=256 if len(patches) <= 100_000 else 1024,
        widths=encoder.widths,
        main_stages=spec.among(config.network.stages),
        views=config.views.count,
        variations=config.views.model_dump(exclude={"count"}) if config.views.count > 1 else {},
        listing=hashlib.sha256(json.dumps(columns).encode()).hexdigest(),
        input=os.path.abspath(patches.origin),
        root=os.path.abspath(patches.root),
        weights=encoder.weights,
        device=encoder.device.type,
        precision=encoder.precision,
        stains=dict(source.fits),
    )
    if reuse and _is_current(output, header, patches):
        log.info(f"Reusing {output}: its images and settings have not changed.")
    else:
        writer = CacheWriter(output, header, columns, DIGEST_BYTES, overwrite=overwrite)
        pending = writer.pending(partial(current_digest, patches))
        if done := len(patches) - sum(map(len, pending)):
            log.info(f"Resuming {output}: {done:,} of {len(patches):,} patches are done.")
        for block in Encoding(source, spec, encoder, config.views).blocks(pending):
            writer.write(block)
        writer.finish()
    cache = open_cache(output)
    bare = np.count_nonzero(cache.status == Status.BARE)
    report_skipped(patches, np.flatnonzero(~cache.readable).tolist(), int(bare))
    return cache


def _is_current(path: Path, header: Header, patches: PatchSet) -> bool:
    try:
        cache = open_cache(path)
        if cache.header.differs_from(header):
            return False
        cache.verify()
    except HistoshiftError:
        return False
    return all(
        old.tobytes() == current_digest(patches, row) for row, old in enumerate(cache.digests)
    )
