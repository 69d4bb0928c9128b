"""Writing what `adapt` found into a run folder."""

import os
import platform
import shutil
from importlib.metadata import version
from pathlib import Path

import safetensors.numpy
import yaml

from pipeline import __version__
from pipeline.cache.reader import FeatureCache
from pipeline.config import Config, load_config
from pipeline.results import run_folder
from pipeline.results.run_folder import Cohort, Run, RunRecord
from pipeline.results.slide_folder import write_slide_folder
from pipeline.slides.records import axes
from pipeline.stages.outcome import Outcome
from pipeline.tables import write_table


def save_run(
    output: Path, outcome: Outcome, config: Config, *, report: bool, encoder: Path | None = None
) -> Run:
    """`encoder` is the file of a fine-tuned encoder's weights."""
    source, target = outcome.cohorts.source, outcome.cohorts.target
    config = load_config(config, {"network.stages": outcome.cohorts.stages})
    if not encoder:
        config = _as_extracted(config, source)
    record = RunRecord(
        classes=outcome.cohorts.classes,
        class_map=config.classes.map,
        spec=source.spec,
        tile=source.header.tile,
        stages=config.network.stages,
        weights=None if encoder else config.encoder.weights,
        fine_tuned=bool(encoder),
        source=_cohort(source),
        target=_cohort(target),
        selection="last epoch" if outcome.history else "no training",
        seed=config.train.seed,
        trust=outcome.trust,
        config=config.model_dump(mode="json"),
        versions={"histoshift": __version__, "python": platform.python_version()}
        | {name: version(name) for name in ("torch", "timm", "numpy")},
    )
    with run_folder.writing(output) as folder:
        (folder / run_folder.MODEL).write_bytes(safetensors.numpy.save(outcome.model))
        (folder / run_folder.EMBEDDINGS).write_bytes(safetensors.numpy.save(outcome.embeddings))
        (folder / run_folder.CONFIG).write_text(yaml.safe_dump(record.config, sort_keys=False))
        if encoder:
            shutil.copyfile(encoder, folder / run_folder.ENCODER)
        columns = ["epoch", "steps", "loss", *config.losses.weights]
        write_table(folder / run_folder.HISTORY, columns, (row.values() for row in outcome.history))
        outcome.predictions.write(folder / run_folder.PREDICTIONS)
        outcome.source_only.write(folder / run_folder.SOURCE_ONLY)
        # Training is over. Only now are the target's labels read, to keep for `evaluate`.
        for domain, cache in zip(run_folder.DOMAINS, (source, target), strict=True):
            _write_listing(folder / run_folder.listing_name(domain), cache)
        sealed = run_folder.seal(folder, record)
        if target.slides:
            write_slide_folder(
                folder / run_folder.SLIDES, outcome.predictions, Path(target.header.root)
            )
        if report:
            from pipeline.stages.report import (
                render,  # scikit-learn and matplotlib are slow to import
            )

            (folder / run_folder.REPORT).write_text(render(sealed), encoding="utf-8")
    return Run.open(output)


def _cohort(cache: FeatureCache) -> Cohort:
    header = cache.header
    return Cohort(
        cache=os.path.abspath(cache.path),
        rows=len(cache),
        slides=cache.slides,
        **header.model_dump(include={"input", "root", "stains", "precision"}),
    )


def _write_listing(path: Path, cache: FeatureCache) -> None:
    blank, digests = [""] * len(cache), (one.tobytes().hex() for one in cache.digests)
    scales = (one if one > 0 else "" for one in cache.column("mpp").tolist())
    corners = [] if cache.xy is None else cache.xy.T.tolist()
    rows = zip(
        cache.paths,
        cache.labels or blank,
        cache.groups or blank,
        digests,
        scales,
        *corners,
        strict=True,
    )
    write_table(path, [*run_folder.LISTING_COLUMNS, *axes(cache.slides)], rows)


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
