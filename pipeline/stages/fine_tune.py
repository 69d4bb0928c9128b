"""`adapt --end-to-end`: fine-tune the encoder too.

The frozen encoder's features come first, for the teacher and the baseline. The tuned encoder's
come last, and from there on the run is like any other.
"""

import hashlib
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch

from pipeline.cache.reader import open_cache
from pipeline.config import Config, ConfigLike, Settings, load_config
from pipeline.encoders.backbone import Backbone
from pipeline.encoders.encoder import Encoder
from pipeline.errors import HistoshiftError
from pipeline.learn.checkpoint import Checkpoint, State
from pipeline.learn.end_to_end import WholeNetwork, fit_end_to_end
from pipeline.learn.fit import calibrate, fit_head, new_head, seeded
from pipeline.learn.model import Model
from pipeline.learn.network import Head
from pipeline.learn.problem import Problem
from pipeline.results import run_folder
from pipeline.results.predictions import Predictions
from pipeline.results.run_folder import CACHES, DOMAINS, TRAINING, Run
from pipeline.runtime import outputs
from pipeline.runtime.device import choose_precision
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.team import Team, join
from pipeline.stages import init_run
from pipeline.stages.both_inputs import plan_both
from pipeline.stages.cohorts import Cohorts
from pipeline.stages.extraction import Extraction, typical_tile
from pipeline.stages.forecast import forecast
from pipeline.stages.outcome import Outcome
from pipeline.stages.save_run import save_run
from pipeline.stages.training_images import TARGET, TrainingImages
from pipeline.stages.write_cache import keep_current
from pipeline.stain.pixel_store import PixelStore, store
from pipeline.units import Scales


def fine_tune(
    source: PathLike,
    target: PathLike,
    output: PathLike,
    *,
    config: ConfigLike | None = None,
    settings: Settings | None = None,
    init: PathLike | None = None,
    mpp: Scales = (None, None),
    device: str = "auto",
    overwrite: bool = False,
    report: bool = True,
    earlier: Sequence[Path | None] = (None, None),
) -> tuple[Run, Predictions] | None:
    """Train on the inputs `source` and `target`. Under torchrun, one process returns the run.

    `init` is a run whose head and spec to start from, and whose config to use if none is given.
    `earlier` names caches of the two inputs, whose rows need not be extracted again.
    """
    output, start = Path(output), None if init is None else Run.open(init)
    resolved = (
        init_run.config_for(start, config, settings)
        if start
        else load_config(config or "default", settings)
    )
    outputs.refuse_overlap(output, Path(source), Path(target), *([start.path] if start else []))
    with join(device) as team, ExitStack() as held:
        if resolved.train.batch_size * (1 + resolved.losses.adapts) % team.size:
            raise HistoshiftError(
                f"A batch does not divide among {team.size} processes. Change train.batch_size."
            )
        tuning, jobs, checkpointing = _Tuning(output, resolved, start, team), [], None
        if team.leads:
            held.enter_context(run_folder.claim(output, overwrite))
            jobs = list(plan_both(source, target, resolved, mpp, team.device, start))
            checkpointing = tuning.check_room(jobs)
            if start:
                earlier = [Path(start.record.cohort(domain).cache) for domain in DOMAINS]
            jobs = tuning.extract_frozen(jobs, earlier)
        checkpointing = team.share(checkpointing)
        source_cache, target_cache = (open_cache(tuning.cache(domain)) for domain in DOMAINS)
        cohorts = Cohorts.load(source_cache, target_cache, resolved, output)
        problem = cohorts.problem(resolved)
        network, state = tuning.train(cohorts, problem, checkpointing)
        if not team.leads:
            return None
        cohorts.report_overlap()
        tuned = tuning.extract_tuned(jobs, network)
        calibrate(
            network.head, problem, tuned.problem(resolved).target[problem.order[problem.sample], 0]
        )
        outcome = Outcome.of(network.head, state, cohorts, problem, tuned=tuned)
        saved = save_run(output, outcome, resolved, report=report, encoder=tuning.weights)
        outputs.remove(output / TRAINING)
        return saved, outcome.predictions


@dataclass(frozen=True)
class _Tuning:
    output: Path
    config: Config
    start: Run | None
    team: Team

    @property
    def weights(self) -> Path:
        return self.output / TRAINING / run_folder.ENCODER

    def cache(self, name: str) -> Path:
        return self.output / CACHES / f"{name}.zarr"

    def pixels(self, domain: str) -> Path:
        return self.output / TRAINING / f"{domain}.pixels"

    def check_room(self, jobs: Sequence[Extraction]) -> bool:
        """Refuse a job too large for the memory or the disk. Return whether to checkpoint."""
        spec, rows = jobs[0].spec, (len(jobs[0].patches), len(jobs[1].patches))
        with seeded(0, self.team.device):
            backbone = Backbone(spec, self.config, self.team.device)
            checkpointing = forecast(
                backbone, spec.size or max(32, jobs[0].tile.side), rows, self.config, self.team
            )
        for domain in DOMAINS:
            outputs.remove(self.pixels(domain))
        pixels = sum(3 * typical_tile(job.patches).side ** 2 * len(job.patches) for job in jobs)
        # Two checkpoints, of the weights and two moments each; and two copies of the result.
        weights = 8 * sum(one.nbytes for one in backbone.parameters())
        outputs.require_space(self.output, pixels + weights, "end-to-end training")
        return checkpointing

    def extract_frozen(
        self, jobs: Sequence[Extraction], earlier: Sequence[Path | None]
    ) -> list[Extraction]:
        (self.output / TRAINING).mkdir(parents=True, exist_ok=True)
        stored = []
        for domain, job, cache in zip(DOMAINS, jobs, earlier, strict=True):
            stored.append(replace(job, stored=store(job.normalised, self.pixels(domain))))
            keep_current(stored[-1], self.cache(domain), cache)
        return stored

    def train(
        self, cohorts: Cohorts, problem: Problem, checkpointing: bool
    ) -> tuple[WholeNetwork, State]:
        config, device, spec = self.config, self.team.device, cohorts.source.spec
        with seeded(config.train.seed, device):
            backbone = Backbone(spec, config, device)
            if checkpointing:
                backbone.save_memory()
            images = TrainingImages(
                [PixelStore(self.pixels(domain)) for domain in DOMAINS],
                [np.flatnonzero(cohorts.kept), np.flatnonzero(cohorts.target.readable)],
                spec,
                backbone.preprocessing.interpolation,
                config.views,
                self.team,
            )
            network = WholeNetwork(backbone, self._head(problem).to(device), self.team)
            file = self.output / TRAINING / "checkpoint.safetensors"
            checkpoint = Checkpoint(file, self._job(cohorts), self.team.leads)
            return network, fit_end_to_end(
                problem, network, images.load, partial(images.plain, TARGET), checkpoint
            )

    def extract_tuned(self, jobs: Sequence[Extraction], network: WholeNetwork) -> Cohorts:
        state = network.get_submodule("backbone.model").state_dict()
        self.weights.write_bytes(
            safetensors.torch.save({name: one.cpu().contiguous() for name, one in state.items()})
        )
        spec, once = jobs[0].spec, load_config(self.config, {"views.count": 1})
        # The head learnt on floating-point features, so they stay that.
        precision = choose_precision(once.encoder.precision, self.team.device)
        encoder = Encoder(
            spec.encoder, str(self.weights), spec.stages, spec.size, self.team.device, precision
        )
        encoder.weights = os.path.abspath(self.output / run_folder.ENCODER)  # where they will be
        spec = spec.model_copy(update={"weights_sha256": encoder.weights_sha256})
        source, target = (
            keep_current(
                replace(job, spec=spec, encoder=encoder, config=once), self.cache(f"{domain}-tuned")
            )
            for domain, job in zip(DOMAINS, jobs, strict=True)
        )
        return Cohorts.load(source, target, once, self.output)

    def _head(self, problem: Problem) -> Head:
        if self.start:
            return Model.restore(self.start.arrays(run_folder.MODEL)).head
        if self.config.network.discriminant:  # safe from the first step, and seconds to train
            return fit_head(problem, self.team.device, self.config.train.seed)[0]
        return new_head(problem, standardised=False)

    def _job(self, cohorts: Cohorts) -> str:
        """Name all that decides the result, apart from the device."""
        settings = self.config.model_dump_json(exclude={"fine_tune": {"checkpointing"}})
        head = self.start.record.sha256[run_folder.MODEL] if self.start else ""
        return hashlib.sha256(f"{settings}{head}{cohorts.fingerprint}".encode()).hexdigest()
