"""`run`: both stages, keeping the caches in the run folder for next time."""

from pathlib import Path

from pipeline.config import ConfigLike, Settings, load_config
from pipeline.learn.fit import refuse_uncacheable
from pipeline.results import run_folder
from pipeline.results.predictions import Predictions
from pipeline.results.run_folder import Run
from pipeline.runtime.device import choose_device
from pipeline.runtime.outputs import PathLike, refuse_overlap
from pipeline.stages.adapt import train_and_save
from pipeline.stages.both_inputs import plan_both
from pipeline.stages.cohorts import Cohorts
from pipeline.stages.write_cache import keep_current
from pipeline.units import Scales


def run(
    source: PathLike,
    target: PathLike,
    output: PathLike,
    *,
    config: ConfigLike = "default",
    settings: Settings | None = None,
    mpp: Scales = (None, None),
    device: str = "auto",
    overwrite: bool = False,
) -> tuple[Run, Predictions]:
    """Extract the inputs `source` and `target`, adapt, and predict the target."""
    resolved, output, chosen = load_config(config, settings), Path(output), choose_device(device)
    refuse_uncacheable(resolved)
    refuse_overlap(output, Path(source), Path(target))
    with run_folder.claim(output, overwrite):
        jobs = zip(
            run_folder.DOMAINS, plan_both(source, target, resolved, mpp, chosen), strict=True
        )
        labelled, unlabelled = (
            keep_current(job, output / run_folder.CACHES / f"{domain}.zarr") for domain, job in jobs
        )
        cohorts = Cohorts.load(labelled, unlabelled, resolved, output)
        cohorts.report_overlap()
        return train_and_save(cohorts, output, resolved, chosen)
