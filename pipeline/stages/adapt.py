"""`adapt`: train on two caches, and write a run folder."""

from itertools import compress
from pathlib import Path

import numpy as np
import torch

from pipeline.cache.reader import FeatureCache, open_cache
from pipeline.classes import rename, source_classes
from pipeline.config import Config, ConfigLike, Settings, load_config
from pipeline.errors import HistoshiftError, some
from pipeline.learn.fit import fit_head
from pipeline.learn.model import Model
from pipeline.learn.network import Head
from pipeline.learn.problem import Problem, Source
from pipeline.learn.signals import held_out_accuracy, target_signals
from pipeline.results import run_folder
from pipeline.results.intervals import units_of
from pipeline.results.predictions import Predictions
from pipeline.results.run_folder import Run
from pipeline.results.trust import TrustReport
from pipeline.runtime.device import choose_device
from pipeline.runtime.outputs import PathLike, refuse_overlap
from pipeline.runtime.progress import log
from pipeline.stages.contradiction import refuse_contradiction
from pipeline.stages.predict import predict_cache
from pipeline.stages.save_run import Outcome, save_run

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
    labelled, unlabelled = _usable_features(source, stages), _usable_features(target, stages)
    problem = Problem(Source.of(labelled, numbers, config), unlabelled, config)
    seed = config.train.seed
    head, history = fit_head(problem, device, seed)
    model = Model.around(head, problem)
    predictions, source_only = predict_cache(model, classes, stages, target)

    others = [fit_head(problem, device, seed + 1 + n)[0] for n in range(config.train.check_seeds)]
    groups = list(compress(source.groups or [""] * len(source), source.readable))
    signals = target_signals(problem, model, others)
    signals["held_out_source_accuracy"] = held_out_accuracy(problem.source, units_of(groups))
    made = predictions.made
    trust = TrustReport.of(
        classes, predictions.probabilities[made], predictions.unfamiliar[made], signals
    )

    embeddings = _embed(head, "source", labelled, source) | _embed(
        head, "target", unlabelled, target
    )
    outcome = Outcome(model.arrays(), embeddings, history, predictions, source_only, trust)
    save_run(output, outcome, source, target, load_config(config, {"network.stages": stages}))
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
    head: Head, domain: str, features: np.ndarray, cache: FeatureCache
) -> dict[str, np.ndarray]:
    rows = np.flatnonzero(cache.readable)
    chosen = np.sort(np.random.default_rng(0).permutation(len(rows))[:EMBEDDED_ROWS])
    embedded, probabilities = head.infer(features[chosen, 0])
    return {
        domain: embedded,
        f"{domain}_rows": rows[chosen],
        f"{domain}_predictions": probabilities.argmax(1),
    }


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
