"""`predict`: apply a finished model to a cache, or to images with the model's own spec."""

from collections.abc import Iterable, Sequence
from dataclasses import astuple
from pathlib import Path

import numpy as np
import torch

from pipeline.cache.layout import Status, feature_array
from pipeline.cache.reader import FeatureCache, open_cache
from pipeline.cache.stores import names_cache
from pipeline.errors import HistoshiftError
from pipeline.learn.model import Model
from pipeline.patches.decode import first_readable
from pipeline.patches.inputs import open_input
from pipeline.patches.patchset import PatchSet
from pipeline.results.predictions import Predictions, holds_predictions
from pipeline.results.run_folder import MODEL, PREDICTIONS, Run
from pipeline.runtime import outputs
from pipeline.runtime.device import choose_device
from pipeline.runtime.outputs import PathLike
from pipeline.stain.batches import NormalisedPatches, report_skipped
from pipeline.stain.cohort import fit_shared

_BLOCK_ROWS = 256


def predict(
    run: PathLike,
    source: PathLike,
    output: PathLike,
    *,
    weights: str | None = None,
    precision: str = "auto",
    mpp: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> Predictions:
    """Write what `run` predicts for `source`, a cache or an input, to the CSV file `output`."""
    opened, source, output = Run.open(run), Path(source), Path(output)
    if output.suffix.lower() != ".csv":
        raise HistoshiftError(f"Predictions are written as CSV. End {output} in .csv.")
    if output.resolve() == (opened.path / PREDICTIONS).resolve():
        raise HistoshiftError(f"{output} is part of the run. Choose another output.")
    outputs.refuse_overlap(output, source)
    record, chosen = opened.record, choose_device(device)
    with outputs.sole_writer(output):
        outputs.refuse_existing(output, overwrite, holds_predictions)
        model = Model.restore(opened.arrays(MODEL)).to(chosen)
        if names_cache(source):
            cache = open_cache(source)
            way_out = (
                "Give `predict` the images, or extract them with --like the run's source cache."
            )
            record.spec.require_same(cache.spec, (opened.path, source), way_out)
            predictions = predict_cache(model, record.classes, record.stages, cache)[0]
        else:
            patches = open_input(source, mpp)
            predictions = _predict_images(model, opened, patches, weights, chosen, precision)
        with outputs.whole_or_nothing(output) as draft:
            predictions.write(draft)
    return predictions


def predict_cache(
    model: Model, classes: Sequence[str], stages: Sequence[int], cache: FeatureCache
) -> tuple[Predictions, Predictions]:
    """Return the model's predictions, and source-only's."""
    parts = (
        (values[:, 0], cache.status[rows.start : rows.stop])
        for rows, values in cache.stream(stages)
    )
    return _gather(model, classes, cache.paths, parts)


def _predict_images(
    model: Model,
    run: Run,
    patches: PatchSet,
    weights: str | None,
    device: torch.device,
    precision: str,
) -> Predictions:
    from pipeline.stages import specs  # these import timm, which a cache does not need
    from pipeline.stages.encode import Encoding

    record, spec = run.record, run.record.spec
    first_readable(patches)
    encoder = specs.encoder_for(spec, run.path, weights or record.weights, device, precision)
    specs.note_scale(patches, spec)
    source = NormalisedPatches(
        patches, spec.stain, fit_shared(patches, spec.stain, record.stains), device
    )
    rows = range(len(patches))
    blocks = Encoding(source, spec, encoder).blocks(
        [rows[at : at + _BLOCK_ROWS] for at in rows[::_BLOCK_ROWS]]
    )
    names = [feature_array(0, stage) for stage in record.stages]
    parts = (
        (np.hstack([block.features[name] for name in names]), block.status) for block in blocks
    )
    predictions = _gather(model, record.classes, patches.paths, parts)[0]
    bare = int(np.count_nonzero(predictions.status == Status.BARE))
    report_skipped(patches, np.flatnonzero(~predictions.made).tolist(), bare)
    return predictions


def _gather(
    model: Model,
    classes: Sequence[str],
    paths: Sequence[str],
    parts: Iterable[tuple[np.ndarray, np.ndarray]],
) -> tuple[Predictions, Predictions]:
    """Return the model's predictions and source-only's, from features and status in parts."""
    results = [(*astuple(model.answer(features)), status) for features, status in parts]
    adapted, source_only, *flags = (np.concatenate(column) for column in zip(*results, strict=True))
    predictions = Predictions(paths, classes, adapted, *flags)
    if (broken := predictions.made & ~np.isfinite(adapted).all(1)).any():
        raise HistoshiftError(
            f"The model's output for {paths[broken.argmax()]} is not finite. Extract it again."
        )
    return predictions, Predictions(paths, classes, source_only, *flags)
