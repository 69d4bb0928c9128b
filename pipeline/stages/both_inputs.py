"""Opening a source and a target together, and refusing what is wrong before the long work."""

from pathlib import Path

import torch

from pipeline.cache.foreign.locate import holds_features
from pipeline.classes import classes_in, source_labels
from pipeline.config import Config
from pipeline.errors import HistoshiftError, some
from pipeline.patches.decode import first_readable
from pipeline.patches.inputs import open_input
from pipeline.patches.tiles import labelled_only
from pipeline.results.run_folder import Run
from pipeline.runtime.outputs import PathLike
from pipeline.slides.records import Tile
from pipeline.stages.extraction import Extraction, encoder_for
from pipeline.units import Scales


def plan_both(
    source: PathLike,
    target: PathLike,
    config: Config,
    mpp: Scales,
    device: torch.device,
    like: Run | None = None,
) -> tuple[Extraction, Extraction]:
    """With `like`, take that run's spec, and require its classes."""
    for path in map(Path, (source, target)):
        if not path.exists():
            raise HistoshiftError(f"{path} does not exist. Check the path.")
        if holds_features(path):
            raise HistoshiftError(
                f"{path} holds features, and this needs the images. Give those, or use `adapt "
                "--from-cache`."
            )
    labelled = labelled_only(open_input(source, mpp[0], like.record.tile if like else Tile()))
    labels = source_labels(
        labelled.labels, config.classes.map, source, labelled.describe, tiles=bool(labelled.slides)
    )
    if like is None:
        job = Extraction.new(labelled, config, device)
    else:
        record = like.record
        if (classes := classes_in(labels)) != record.classes:
            raise HistoshiftError(
                f"{like.path} has the classes {some(record.classes, 12)}, and {source} has "
                f"{some(classes, 12)}. Give --init a run of this source, or match them in "
                "classes.map."
            )
        encoder = encoder_for(
            record.spec, like.path, config.encoder.weights, device, config.encoder.precision
        )
        job = Extraction(labelled, record.spec, record.tile, encoder, config)
    unlabelled = open_input(target, mpp[1], job.tile)
    first_readable(unlabelled)
    return job, job.of_target(unlabelled)
