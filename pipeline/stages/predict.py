"""`predict`: apply a finished model to a cache, or to images with the model's own spec."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from pipeline.cache.foreign.locate import holds_features
from pipeline.cache.layout import Status, feature_array
from pipeline.cache.reader import FeatureCache
from pipeline.errors import HistoshiftError
from pipeline.learn.model import Model
from pipeline.patches.decode import first_readable
from pipeline.patches.inputs import open_input
from pipeline.patches.patchset import PatchSet
from pipeline.results import prediction_files
from pipeline.results.predictions import Predictions
from pipeline.results.run_folder import MODEL, Run
from pipeline.runtime import outputs
from pipeline.runtime.device import choose_device, choose_precision
from pipeline.runtime.outputs import PathLike
from pipeline.slides.records import outcomes
from pipeline.stages.convert import as_cache
from pipeline.stain.batches import NormalisedPatches, report_skipped
from pipeline.stain.cohort import fit_shared

_BLOCK_ROWS = 256


def predict(
    run: PathLike,
    source: PathLike,
    output: PathLike,
    *,
    weights: str | None = None,
    precision: str | None = None,
    mpp: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Predictions:
    """Write what `run` predicts for `source`, a cache or an input.

    `output` is a .csv file; or, for slides, a .geojson file or a folder.
    """
    opened, source, output = Run.open(run), Path(source), Path(output)
    record, chosen = opened.record, choose_device(device)
    if output.name in record.sha256 and output.resolve().parent == opened.path.resolve():
        raise HistoshiftError(f"{output} is part of the run. Choose another output.")
    outputs.refuse_overlap(output, source)
    with outputs.sole_writer(output):
        outputs.refuse_existing(output, overwrite, prediction_files.is_ours)
        model = Model.restore(opened.arrays(MODEL)).to(chosen)
        if holds_features(source):
            with TemporaryDirectory(dir=output.absolute().parent, prefix=".") as scratch:
                cache = as_cache(source, Path(scratch, f"{source.name}.zarr"), None, mpp)
                prediction_files.refuse_unfit(output, cache.slides)
                way_out = (
                    "Give `predict` the images, or extract them with --like the run's source cache."
                )
                record.spec.require_same(cache.spec, (opened.path, source), way_out)
                cache.require_width(record.stages, len(model.whitening.mean), opened.path)
                predictions = predict_cache(model, record.classes, record.stages, cache)[0]
                root = Path(cache.header.root)
        else:
            patches = open_input(source, mpp, record.tile)
            prediction_files.refuse_unfit(output, patches.slides)
            precision = precision or _as_before(record.target.precision, chosen)
            predictions = _predict_images(model, opened, patches, weights, chosen, precision)
            root = patches.root
        prediction_files.write(output, predictions, root)
    return predictions


def _as_before(precision: str, device: torch.device) -> str:
    """Keep the precision of the run's target where this device has it, and so the same answers."""
    return precision if precision in ("fp32", choose_precision("auto", device)) else "auto"


def predict_cache(
    model: Model, classes: Sequence[str], stages: Sequence[int], cache: FeatureCache
) -> tuple[Predictions, Predictions]:
    """Return the model's predictions, and source-only's."""
    parts = (
        (values[:, 0], cache.status[rows.start : rows.stop])
        for rows, values in cache.stream(stages)
    )
    return _gather(model, classes, cache, parts)


def _predict_images(
    model: Model,
    run: Run,
    patches: PatchSet,
    weights: str | None,
    device: torch.device,
    precision: str,
) -> Predictions:
    from pipeline.stages.encode import Encoding  # these import timm, which a cache does not need
    from pipeline.stages.extraction import encoder_for, note_scale

    record, spec = run.record, run.record.spec
    first_readable(patches)
    encoder = encoder_for(spec, run.path, weights or run.weights, device, precision)
    note_scale(patches, spec)
    source = NormalisedPatches(
        patches, spec.stain, fit_shared(patches, spec.stain, record.target.stains), device
    )
    rows = range(len(patches))
    blocks = Encoding(source, spec, encoder).blocks(
        [rows[at : at + _BLOCK_ROWS] for at in rows[::_BLOCK_ROWS]]
    )
    names = [feature_array(0, stage) for stage in record.stages]
    parts = (
        (np.hstack([block.features[name] for name in names]), block.status) for block in blocks
    )
    predictions = _gather(model, record.classes, patches, parts)[0]
    bare = int(np.count_nonzero(predictions.status == Status.BARE))
    report_skipped(patches, np.flatnonzero(~predictions.made).tolist(), bare)
    return predictions


def _gather(
    model: Model,
    classes: Sequence[str],
    rows: FeatureCache | PatchSet,
    parts: Iterable[tuple[np.ndarray, np.ndarray]],
) -> tuple[Predictions, Predictions]:
    """Return the model's predictions and source-only's, from features and status in parts."""
    results = [(*model.answer(features), status) for features, status in parts]
    adapted, source_only, *flags = (np.concatenate(column) for column in zip(*results, strict=True))
    slides = outcomes(rows.slides, rows.paths, flags[1] != Status.UNREADABLE)
    predictions = Predictions(rows.paths, classes, adapted, flags[0], flags[1], rows.xy, slides)
    if (broken := predictions.made & ~np.isfinite(adapted).all(1)).any():
        raise HistoshiftError(
            f"The model's output for {rows.keys[broken.argmax()]} is not finite. Extract it again."
        )
    return predictions, replace(predictions, probabilities=source_only)
