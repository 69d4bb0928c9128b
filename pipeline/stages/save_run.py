"""Writing what `adapt` found into a run folder."""

import os
import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
import safetensors.numpy
import yaml

from pipeline import __version__
from pipeline.cache.reader import FeatureCache
from pipeline.config import Config, load_config
from pipeline.learn.trainer import History
from pipeline.results import run_folder
from pipeline.results.predictions import Predictions
from pipeline.results.trust import TrustReport
from pipeline.tables import write_table


@dataclass(frozen=True)
class Outcome:
    model: dict[str, np.ndarray]
    embeddings: dict[str, np.ndarray]
    history: History
    predictions: Predictions
    source_only: Predictions
    trust: TrustReport


def save_run(
    output: Path, outcome: Outcome, source: FeatureCache, target: FeatureCache, config: Config
) -> None:
    config, history = _as_extracted(config, source), outcome.history
    domains = dict(zip(run_folder.DOMAINS, (source, target), strict=True))
    record = run_folder.RunRecord(
        classes=list(outcome.predictions.classes),
        class_map=config.classes.map,
        spec=source.spec,
        stages=config.network.stages,
        stains=target.header.stains,
        weights=config.encoder.weights,
        caches={domain: os.path.abspath(cache.path) for domain, cache in domains.items()},
        inputs={domain: cache.header.input for domain, cache in domains.items()},
        roots={domain: cache.header.root for domain, cache in domains.items()},
        rows={domain: len(cache) for domain, cache in domains.items()},
        selection="last epoch" if history else "no training",
        seed=config.train.seed,
        trust=outcome.trust,
        config=config.model_dump(mode="json"),
        versions={"histoshift": __version__, "python": platform.python_version()}
        | {name: version(name) for name in ("torch", "timm", "numpy")},
    )
    with run_folder.writing(output, record) as folder:
        (folder / run_folder.MODEL).write_bytes(safetensors.numpy.save(outcome.model))
        (folder / run_folder.EMBEDDINGS).write_bytes(safetensors.numpy.save(outcome.embeddings))
        (folder / run_folder.CONFIG).write_text(yaml.safe_dump(record.config, sort_keys=False))
        columns = ["epoch", "steps", "loss", *config.losses.weights]
        write_table(folder / run_folder.HISTORY, columns, (row.values() for row in history))
        outcome.predictions.write(folder / run_folder.PREDICTIONS)
        outcome.source_only.write(folder / run_folder.SOURCE_ONLY)
        # Training is over. Only now are the target's labels read, to keep for `evaluate`.
        for domain, cache in domains.items():
            blank, digests = [""] * len(cache), (one.tobytes().hex() for one in cache.digests)
            rows = zip(
                cache.paths, cache.labels or blank, cache.groups or blank, digests, strict=True
            )
            write_table(folder / run_folder.listing_name(domain), run_folder.LISTING_COLUMNS, rows)


def _as_extracted(config: Config, source: FeatureCache) -> Config:
    """Make the config's stage one say what the caches really hold."""
    spec, header, weights = source.spec, source.header, config.encoder.weights
    settings = {
        "stain.method": spec.stain.method,
        "stain.scope": spec.stain.scope,
        "encoder.name": spec.encoder,
        "encoder.weights": os.path.abspath(weights) if weights else header.weights,
        "encoder.stages": spec.stages,
        "encoder.size": spec.size,
        "views.count": header.views,
    }
    variations = header.variations.items()
    return load_config(config, settings | {f"views.{key}": value for key, value in variations})
