"""`run`: both stages, keeping the caches in the run folder for next time."""

from pathlib import Path

from pipeline.classes import rename, source_classes
from pipeline.config import ConfigLike, Settings, load_config
from pipeline.patches.decode import first_readable
from pipeline.patches.inputs import open_input
from pipeline.results import run_folder
from pipeline.results.predictions import Predictions
from pipeline.results.run_folder import Run
from pipeline.runtime.device import choose_device
from pipeline.runtime.outputs import PathLike, refuse_overlap
from pipeline.stages.adapt import write_run
from pipeline.stages.extract import write_cache
from pipeline.stages.specs import new_spec


def run(
    source: PathLike,
    target: PathLike,
    output: PathLike,
    *,
    config: ConfigLike = "default",
    settings: Settings | None = None,
    mpp: tuple[float | None, float | None] = (None, None),
    device: str = "auto",
    overwrite: bool = False,
) -> tuple[Run, Predictions]:
    """Extract the inputs `source` and `target`, adapt, and predict the target."""
    resolved, output, chosen = load_config(config, settings), Path(output), choose_device(device)
    labelled, unlabelled = open_input(source, mpp[0]), open_input(target, mpp[1])
    source_classes(
        rename(labelled.labels, resolved.classes.map), labelled.origin, labelled.describe
    )
    refuse_overlap(output, labelled.origin, unlabelled.origin)
    with run_folder.claim(output, overwrite):
        first_readable(unlabelled)
        spec, encoder = new_spec(labelled, resolved, chosen)
        folder = output / run_folder.CACHES
        caches = [
            write_cache(patches, folder / name, spec, encoder, recipe, overwrite=True, reuse=True)
            for patches, name, recipe in (
                (labelled, "source.zarr", resolved),
                (unlabelled, "target.zarr", load_config(resolved, {"views.count": 1})),
            )
        ]
        return write_run(caches[0], caches[1], output, resolved, chosen)
