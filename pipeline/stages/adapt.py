"""`adapt`: train on two caches, and write a run folder."""

from pathlib import Path

import torch

from pipeline.cache.foreign.locate import is_foreign
from pipeline.config import Config, ConfigLike, Settings, load_config
from pipeline.errors import HistoshiftError
from pipeline.learn.fit import fit_head, refuse_uncacheable
from pipeline.results import run_folder
from pipeline.results.predictions import Predictions
from pipeline.results.run_folder import Run
from pipeline.runtime.device import choose_device
from pipeline.runtime.outputs import PathLike, refuse_overlap
from pipeline.stages.cohorts import Cohorts
from pipeline.stages.contradiction import refuse_contradiction
from pipeline.stages.convert import as_cache
from pipeline.stages.outcome import Outcome
from pipeline.stages.save_run import save_run
from pipeline.units import Scales


def adapt(
    source: PathLike,
    target: PathLike,
    output: PathLike,
    *,
    config: ConfigLike = "default",
    settings: Settings | None = None,
    labels: PathLike | None = None,
    mpp: Scales = (None, None),
    device: str = "auto",
    overwrite: bool = False,
) -> tuple[Run, Predictions]:
    """Train on the caches `source` and `target`, and predict the target.

    Either may be another tool's features. `labels` and `mpp` are for those.
    """
    resolved, output, chosen = load_config(config, settings), Path(output), choose_device(device)
    refuse_uncacheable(resolved)
    own = output / run_folder.CACHES
    refuse_overlap(
        output,
        *(one for one in map(Path, (source, target)) if one.resolve().parent != own.resolve()),
    )
    foreign = [is_foreign(Path(one)) for one in (source, target)]
    if any(foreign):  # one --mpp serves both, and a cache of ours has its scale already
        mpp = (mpp[0] if foreign[0] else None, mpp[1] if foreign[1] else None)
    with run_folder.claim(output, overwrite):
        labelled = as_cache(Path(source), own / "source.zarr", labels, mpp[0])
        unlabelled = as_cache(Path(target), own / "target.zarr", None, mpp[1])
        refuse_contradiction(labelled.spec, source, resolved, settings or {})
        if "views.count" in (settings or {}) and resolved.views.count != labelled.header.views:
            raise HistoshiftError(
                f"{source} has {labelled.header.views} views, and all are used. Leave out --views."
            )
        cohorts = Cohorts.load(labelled, unlabelled, resolved, output.absolute().parent)
        cohorts.report_overlap()
        return train_and_save(cohorts, output, resolved, chosen)


def train_and_save(
    cohorts: Cohorts, output: Path, config: Config, device: torch.device, *, report: bool = True
) -> tuple[Run, Predictions]:
    """Do the work of `adapt`, in a folder that is already claimed."""
    problem, seed = cohorts.problem(config), config.train.seed
    head, state = fit_head(problem, device, seed, watched=True)
    others = [fit_head(problem, device, seed + 1 + n)[0] for n in range(config.train.check_seeds)]
    outcome = Outcome.of(head, state, cohorts, problem, others)
    return save_run(output, outcome, config, report=report), outcome.predictions
