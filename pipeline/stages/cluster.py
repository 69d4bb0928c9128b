"""`extract --ray`: a Ray cluster encodes the blocks, and this process writes them."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, batched, chain, islice, pairwise
from pathlib import Path
from typing import Any

from pipeline.cache.layout import Block
from pipeline.cache.writer import CacheWriter
from pipeline.config import ViewsConfig
from pipeline.encoders.encoder import Encoder
from pipeline.errors import HistoshiftError
from pipeline.patches.patchset import PatchSet
from pipeline.runtime.device import choose_device
from pipeline.runtime.progress import log, progress
from pipeline.spec import FeatureSpec
from pipeline.stages.encode import Encoding
from pipeline.stages.extraction import Extraction, encoder_for
from pipeline.stages.write_cache import pending_blocks
from pipeline.stain.batches import NormalisedPatches
from pipeline.stain.cohort import SharedFits

RETRIES = 3  # of a task whose worker is lost
# Rows times views in a task, by resource. A GPU's helpers and streams need many blocks to overlap.
TASK_PASSES = {"CPU": 1, "GPU": 16_384}
_KEPT = "The finished blocks are kept: run the same command again."


@dataclass(frozen=True)
class Recipe:
    """What a worker needs besides its patches."""

    spec: FeatureSpec
    weights: str | None
    precision: str
    views: ViewsConfig


def write_on_cluster(job: Extraction, output: Path, address: str, *, overwrite: bool) -> None:
    try:
        import ray
    except ImportError:
        raise HistoshiftError("--ray needs Ray. In a checkout, run: pip install '.[ray]'") from None
    was_connected = ray.is_initialized()
    try:
        if not was_connected:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise HistoshiftError(
            f"No Ray cluster answers at '{address}' ({error}). Start one with `ray start --head`."
        ) from None
    try:
        _write(ray, job, output, overwrite)
    except ray.exceptions.RayTaskError as error:
        raise HistoshiftError(f"A Ray worker failed: {error.cause} {_KEPT}") from None
    except ray.exceptions.RayError as error:
        raise HistoshiftError(f"Ray lost its workers ({type(error).__name__}). {_KEPT}") from None
    finally:
        if not was_connected:
            ray.shutdown()


def _write(ray: Any, job: Extraction, output: Path, overwrite: bool) -> None:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    # A task takes a GPU and its share of the cores; or, where there are no GPUs, one core.
    shares = [min(8, int(node.get("CPU", 0) / node["GPU"])) for node in nodes if node.get("GPU")]
    needs = {"num_gpus": 1, "num_cpus": min(shares)} if shares else {"num_cpus": 1}
    remote = ray.remote(**needs, max_retries=RETRIES, max_calls=0)  # 0: workers keep their encoder
    resource = "GPU" if shares else "CPU"

    recipe = Recipe(job.spec, job.encoder.weights, job.config.encoder.precision, job.config.views)
    device, precision = ray.get(_next_done(ray, [remote(_describe).remote(recipe)], resource))
    header = job.header().model_copy(update={"device": device, "precision": precision})
    writer = CacheWriter(output, header, job.columns, overwrite=overwrite)
    shared = ray.put(replace(recipe, precision=precision)), ray.put(writer.header.stains)
    root, origin = (Path(os.path.abspath(one)) for one in (job.patches.root, job.patches.origin))
    patches, encode = replace(job.patches, root=root, origin=origin), remote(_encode)

    pending = pending_blocks(job, writer)
    workers = max(1, int(ray.cluster_resources().get(resource, 0)))
    most = TASK_PASSES[resource] // (writer.header.block_rows * header.views)
    tasks: Iterator[Any] = (
        encode.remote(*shared, patches.parcel(list(chain(*blocks))), blocks)
        for blocks in batched(pending, max(1, min(most, len(pending) // workers)))
    )
    running = list(islice(tasks, 2 * workers))
    with progress(f"Encoding {origin.name}", sum(map(len, pending)), "patches") as advance:
        while running:
            running.remove(done := _next_done(ray, running, resource))
            running.extend(islice(tasks, 1))
            for block in ray.get(done):
                writer.write(block)
                advance(len(block.rows))
    writer.finish()


def _next_done(ray: Any, running: Sequence[Any], resource: str) -> Any:
    while not (done := ray.wait(running, timeout=10)[0]):
        if not ray.cluster_resources().get(resource):  # Ray itself would wait for ever
            raise HistoshiftError(f"The Ray cluster has no {resource} left to work on. {_KEPT}")
    return done[0]


@lru_cache(1)
def _encoder(recipe: Recipe) -> Encoder:
    log.setLevel(logging.WARNING)
    return encoder_for(recipe.spec, "the cache", recipe.weights, choose_device(), recipe.precision)


def _describe(recipe: Recipe) -> tuple[str, str]:
    encoder = _encoder(recipe)
    return encoder.device.type, encoder.precision


def _encode(
    recipe: Recipe, fits: SharedFits, patches: PatchSet, blocks: Sequence[range]
) -> list[Block]:
    """`patches` are the rows of `blocks`, and no others."""
    if not patches.origin.exists():
        raise HistoshiftError(f"It cannot see {patches.origin}. Put that on a shared file system.")
    encoder = _encoder(recipe)
    source = NormalisedPatches(patches, recipe.spec.stain, fits, encoder.device)
    places = [range(*ends) for ends in pairwise(accumulate(map(len, blocks), initial=0))]
    made = Encoding(source, recipe.spec, encoder, recipe.views).blocks(places)
    return [replace(block, rows=rows) for block, rows in zip(made, blocks, strict=True)]
