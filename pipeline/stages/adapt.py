"""`adapt`: train on two caches, and write a run folder."""

import os
import platform
from importlib.metadata import version
from itertools import compress
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
import yaml

from pipeline import __version__
from pipeline.cache.reader import FeatureCache, open_cache
from pipeline.classes import rename, source_classes
from pipeline.config import Config, ConfigLike, Settings, load_config
from pipeline.errors import HistoshiftError, some
from pipeline.learn.fit import fit_head
from pipeline.learn.network import Head
from pipeline.results import run_folder
from pipeline.results.predictions import Predictions
from pipeline.results.run_folder import Run, RunRecord
from pipeline.runtime.device import choose_device
from pipeline.runtime.outputs import PathLike, refuse_overlap
from pipeline.runtime.progress import log
from pipeline.stages.contradiction import refuse_contradiction
from pipeline.stages.predict import predict_cache
from pipeline.tables import write_table

EMBEDDED_ROWS = 20_000  # of each domain


def adapt(
    source: PathLike,
    target: PathLike,
    output: PathLike,
    *,
    config: ConfigLike = "default",
    settings: Settings | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> tuple[Run, Predictions]:
    """Train on the caches `source` and `target`, and predict the target."""
    resolved, output = load_config(config, settings), Path(output)
    caches = open_cache(source), open_cache(target)
    refuse_contradiction(caches[0].spec, source, resolved, settings or {})
    for cache in caches:
        if cache.path.resolve().parent != (output / run_folder.CACHES).resolve():
            refuse_overlap(output, cache.path)
    with run_folder.claim(output, overwrite):
        return write_run(*caches, output, resolved, choose_device(device))


def write_run(
    source: FeatureCache, target: FeatureCache, output: Path, config: Config, device: torch.device
) -> tuple[Run, Predictions]:
    """Do the work of `adapt`, in a folder that is already claimed."""
    way_out = f"Extract the target with --like {source.path}."
    source.spec.require_same(target.spec, (source.path, target.path), way_out)
    labels = rename(list(compress(source.labels or (), source.readable)), config.classes.map)
    paths = list(compress(source.paths, source.readable))
    classes = source_classes(labels, source.path, lambda row: paths[row])
    number = {name: k for k, name in enumerate(classes)}
    numbers = np.array([number[label] for label in labels])
    _report_overlap(source, target)

    stages = source.spec.among(config.network.stages)
    features = _usable_features(source, stages), _usable_features(target, stages)
    head, history = fit_head(features[0], numbers, features[1], config, device)
    predictions = predict_cache(head, classes, stages, target)
    domains = dict(zip(run_folder.DOMAINS, (source, target), strict=True))
    embeddings: dict[str, np.ndarray] = {}
    for (domain, cache), values in zip(domains.items(), features, strict=True):
        embeddings |= _embed(head, domain, values, np.flatnonzero(cache.readable))

    config = _as_extracted(config, source, stages)
    record = RunRecord(
        classes=classes,
        class_map=config.classes.map,
        spec=source.spec,
        stages=stages,
        stains=target.header.stains,
        weights=config.encoder.weights,
        caches={domain: os.path.abspath(cache.path) for domain, cache in domains.items()},
        roots={domain: cache.header.root for domain, cache in domains.items()},
        rows={domain: len(cache) for domain, cache in domains.items()},
        selection="last epoch",
        seed=config.train.seed,
        config=config.model_dump(mode="json"),
        versions={"histoshift": __version__, "python": platform.python_version()}
        | {name: version(name) for name in ("torch", "timm", "numpy")},
    )
    with run_folder.writing(output, record) as folder:
        weights = {name: tensor.cpu().numpy() for name, tensor in head.state_dict().items()}
        (folder / run_folder.MODEL).write_bytes(safetensors.numpy.save(weights))
        (folder / run_folder.EMBEDDINGS).write_bytes(safetensors.numpy.save(embeddings))
        (folder / run_folder.CONFIG).write_text(yaml.safe_dump(record.config, sort_keys=False))
        write_table(
            folder / run_folder.HISTORY, list(history[0]), (row.values() for row in history)
        )
        predictions.write(folder / run_folder.PREDICTIONS)
        # Training is over. Only now are the target's labels read, to keep for `evaluate`.
        for domain, cache in domains.items():
            blank = [""] * len(cache)
            rows = zip(cache.paths, cache.labels or blank, cache.groups or blank, strict=True)
            write_table(folder / run_folder.listing_name(domain), run_folder.LISTING_COLUMNS, rows)
    return Run.open(output), predictions


def _usable_features(cache: FeatureCache, stages: tuple[int, ...]) -> np.ndarray:
    features = cache.read(stages, cache.header.views, cache.readable)
    if not (finite := np.isfinite(features.sum((1, 2)))).all():
        name = cache.paths[np.flatnonzero(cache.readable)[finite.argmin()]]
        raise HistoshiftError(
            f"{name} has features that are not finite. Extract {cache.path} again."
        )
    return features


def _embed(
    head: Head, domain: str, features: np.ndarray, rows: np.ndarray
) -> dict[str, np.ndarray]:
    chosen = np.sort(np.random.default_rng(0).permutation(len(rows))[:EMBEDDED_ROWS])
    embedded, probabilities = head.infer(features[chosen, 0])
    return {
        domain: embedded,
        f"{domain}_rows": rows[chosen],
        f"{domain}_predictions": probabilities.argmax(1),
    }


def _as_extracted(config: Config, source: FeatureCache, stages: tuple[int, ...]) -> Config:
    """Make the config's stage one say what the caches really hold."""
    spec, header = source.spec, source.header
    settings = {
        "stain.method": spec.stain.method,
        "stain.scope": spec.stain.scope,
        "encoder.name": spec.encoder,
        "encoder.weights": os.path.abspath(file)
        if (file := config.encoder.weights)
        else header.weights,
        "encoder.stages": spec.stages,
        "encoder.size": spec.size,
        "network.stages": stages,
        "views.count": header.views,
    }
    variations = header.variations.items()
    return load_config(config, settings | {f"views.{key}": value for key, value in variations})


def _report_overlap(source: FeatureCache, target: FeatureCache) -> None:
    seen = {digest.tobytes() for digest in source.digests[source.readable]}
    twice = [
        path
        for path, digest in zip(target.paths, target.digests, strict=True)
        if digest.tobytes() in seen
    ]
    if twice:
        log.warning(
            f"{len(twice)} target images are in the source too, which inflates scores: "
            f"{some(twice, 3)}."
        )
    if groups := sorted({*(source.groups or ())} & {*(target.groups or ())} - {""}):
        log.warning(
            f"Both domains have the groups {some(groups)}. If they are the same slides or "
            "patients, that inflates scores."
        )
