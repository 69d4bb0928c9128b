"""`compare`: methods by seeds on two cohorts. Each trial is an ordinary run, so it resumes."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from pipeline.cache.reader import FeatureCache, open_cache
from pipeline.cache.stores import names_cache
from pipeline.classes import classes_in, rename
from pipeline.config import CACHED_SYSTEMS, Config, Settings, load_config
from pipeline.encoders.backbone import Backbone
from pipeline.errors import HistoshiftError, some
from pipeline.results import comparison, curve_figure, run_folder
from pipeline.results.comparison import Row
from pipeline.results.figure_files import KINDS
from pipeline.results.run_folder import Run
from pipeline.runtime import outputs
from pipeline.runtime.device import choose_device
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.progress import log
from pipeline.stages.adapt import train_and_save
from pipeline.stages.both_inputs import plan_both
from pipeline.stages.cohorts import Cohorts
from pipeline.stages.contradiction import refuse_contradiction
from pipeline.stages.embedded import Embedded
from pipeline.stages.evaluate import evaluate
from pipeline.stages.extraction import Extraction
from pipeline.stages.figures import ACCURACY, convergence
from pipeline.stages.fine_tune import fine_tune
from pipeline.stages.study import Method, methods_of
from pipeline.stages.write_cache import keep_current
from pipeline.units import Scales

MARKER = "histoshift-comparison.txt"
_JOB = "job"  # beside each run: a hash of its images and settings


def compare(
    source: PathLike,
    target: PathLike,
    output: PathLike,
    *,
    methods: Sequence[str] = CACHED_SYSTEMS,
    seeds: Sequence[int] = (0, 1, 2),
    encoders: Sequence[str] = (),
    both_directions: bool = False,
    ablations: bool = False,
    backbones: bool = False,
    end_to_end: bool = False,
    settings: Settings | None = None,
    mpp: Scales = (None, None),
    device: str = "auto",
    overwrite: bool = False,
) -> list[Row]:
    """Train and score each method on two labelled inputs, or on two caches."""
    output, ends = Path(output), (Path(source), Path(target))
    wanted = methods_of(
        methods, encoders, settings, ablations=ablations, backbones=backbones, end_to_end=end_to_end
    )
    outputs.refuse_overlap(output, *ends)
    asked = {**(settings or {}), **({"encoder.name": True} if encoders or backbones else {})}
    directions = [_Direction("forward", ends, mpp, output, asked, choose_device(device), overwrite)]
    if both_directions:
        directions.append(replace(directions[0], name="reverse", ends=ends[::-1], mpp=mpp[::-1]))
    with outputs.sole_writer(output):
        outputs.refuse_existing(output, True, lambda path: (path / MARKER).is_file())
        for direction in directions:
            direction.check(wanted)
        output.mkdir(exist_ok=True)
        (output / MARKER).write_text(
            "`histoshift compare` keeps its caches, runs and tables here.\n"
        )
        rows = []
        for direction in directions:
            own = [direction.row(method, seeds) for method in wanted]
            direction.draw_convergence(own)
            rows += own
        comparison.write_tables(output, rows)
    return rows


def _stage_one(config: Config) -> str:
    return _hash(config.model_dump_json(include={"stain", "encoder", "views"}).encode())[:12]


def _hash(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()


@dataclass
class _Direction:
    name: str
    ends: tuple[Path, Path]
    mpp: Scales
    output: Path
    asked: Settings
    device: torch.device
    overwrite: bool
    # Only the last is kept, since it holds all the features.
    _cohorts: dict[str, Cohorts] = field(default_factory=dict, init=False)

    @property
    def from_caches(self) -> bool:
        return all(map(names_cache, self.ends))

    def check(self, methods: Sequence[Method]) -> None:
        """Refuse now whatever would stop a later trial."""
        if self.from_caches:
            source, target = map(open_cache, self.ends)
            for method in methods:
                if method.end_to_end:
                    raise HistoshiftError(
                        f"{method.name} end to end needs the images, and these are caches."
                    )
                refuse_contradiction(source.spec, source.path, method.config, self.asked)
            self._check_labels(source.labels or [], target.labels or [], methods[0].config)
            return
        for method in {
            (_stage_one(one.config), bool(one.config.losses.patch)): one for one in methods
        }.values():
            jobs = self._plan(method.config)
            self._check_labels(jobs[0].patches.labels, jobs[1].patches.labels, method.config)
            if method.config.losses.patch:
                Backbone(jobs[0].spec, method.config, torch.device("cpu"))

    def row(self, method: Method, seeds: Sequence[int]) -> Row:
        runs = {seed: self._trial(method, seed) for seed in seeds}
        scored = {seed: evaluate(run.path) for seed, run in runs.items()}
        return Row(
            " to ".join(
                map(
                    str,
                    self.ends
                    if self.ends[0].name == self.ends[1].name
                    else (one.name for one in self.ends),
                )
            ),
            method.name,
            runs[seeds[0]].record.spec.encoder,
            not method.end_to_end,
            {
                seed: tuple(100 * getattr(one, name) for name in comparison.SCORES)
                for seed, one in scored.items()
            },
            {seed: run.path for seed, run in runs.items()},
        )

    def draw_convergence(self, rows: Sequence[Row]) -> None:
        several = len({row.encoder for row in rows}) > 1
        named = {
            row.method + f", {row.encoder}" * several: (
                Embedded(Run.open(run)) for run in row.runs.values()
            )
            for row in rows
        }
        curves = convergence(named, None)
        for kind in KINDS if curves else ():
            with outputs.whole_or_nothing(self.output / f"convergence-{self.name}.{kind}") as draft:
                curve_figure.draw((draft, kind), curves, ACCURACY)

    def _plan(self, config: Config) -> tuple[Extraction, Extraction]:
        return plan_both(*self.ends, config, self.mpp, self.device)

    def _check_labels(self, source: Sequence[str], target: Sequence[str], config: Config) -> None:
        classes = classes_in(rename(source, config.classes.map))
        if not set(classes) & set(rename(target, config.classes.map, classes)):
            raise HistoshiftError(
                f"`compare` scores each run, so {self.ends[1]} needs labels among the source's "
                f"classes ({some(classes, 12) or 'it has none'}). Label it, or match the names in "
                "classes.map."
            )

    def _caches(self, config: Config) -> list[FeatureCache]:
        if self.from_caches:
            return [open_cache(end) for end in self.ends]
        # The other direction's caches hold the same patches, and so most of the same rows.
        other = "forward" if self.name == "reverse" else "reverse"
        home = self.output / "caches" / _stage_one(config)
        return [
            keep_current(job, home / f"{self.name}-{role}.zarr", home / f"{other}-{opposite}.zarr")
            for job, role, opposite in zip(
                self._plan(config), run_folder.DOMAINS, run_folder.DOMAINS[::-1], strict=True
            )
        ]

    def _cohorts_for(self, config: Config) -> Cohorts:
        key = _stage_one(config) + config.model_dump_json(
            include={"network": {"stages", "shrinkage"}, "classes": True}
        )
        if key not in self._cohorts:
            self._cohorts.clear()
            source, target = self._caches(config)
            self._cohorts[key] = Cohorts.load(source, target, config, self.output)
            self._cohorts[key].report_overlap()
        return self._cohorts[key]

    def _trial(self, method: Method, seed: int) -> Run:
        config = load_config(method.config, {"train.seed": seed})
        cohorts = self._cohorts_for(config)
        folder = (
            self.output
            / "runs"
            / self.name
            / (Path(method.folder.name) if self.from_caches else method.folder)
            / f"seed{seed}"
        )
        job = _hash(config.model_dump_json().encode(), cohorts.fingerprint.encode())
        note = folder.with_name(f"{folder.name}.{_JOB}")
        if (folder / run_folder.RECORD).is_file():
            if note.is_file() and note.read_text() == job:
                return Run.open(folder)
            if not self.overwrite:
                raise HistoshiftError(
                    f"{folder} is of other images or settings. Choose another output, or add "
                    "--overwrite to train such runs again."
                )
            run_folder.reopen(folder)
        log.info(f"{method.name}, {cohorts.source.spec.encoder}, seed {seed}")
        folder.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(job)
        if method.end_to_end:
            earlier = cohorts.source.path, cohorts.target.path
            fine_tune(
                *self.ends,
                folder,
                config=config,
                mpp=self.mpp,
                device=str(self.device),
                report=False,
                earlier=earlier,
            )
        else:
            with run_folder.claim(folder, overwrite=False):
                train_and_save(cohorts, folder, config, self.device, report=False)
        return Run.open(folder)
