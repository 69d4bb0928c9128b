"""What the cross-lab benchmark runs on one task. Each study returns trials, by row and by case."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from benchmarks.cases import Case
from benchmarks.trials import Marks, Trial, trial
from pipeline.classes import rename
from pipeline.config import CACHED_SYSTEMS, Config, load_config
from pipeline.learn.problem import Problem, Source
from pipeline.learn.signals import held_out_accuracy
from pipeline.results.intervals import units_of

type Results = Iterator[tuple[str, str, Trial]]  # row, mix, trial
NO_ALIGNMENT = {f"losses.{name}": 0 for name in ("cdan", "im", "mcc", "mmd", "plmmd")}
ABLATIONS = {
    "no smoothing over neighbours": {"teacher.smoothing": 0},
    "no share for a patch's own score": {"teacher.own_share": 0},
    "no recentring": {"teacher.recentring": 0},
    "no redrawn borders": {"teacher.border_axes": 0},
    "no teacher to distil": {"losses.distil": 0},
    "no teacher, and no estimate of the mix": {"losses.distil": 0, "teacher.mix": False},
    "no estimate of the mix": {"teacher.mix": False},
    "no discriminant in the head": {"network.discriminant": False},
    "no CDAN, IM, MCC, MMD or PLMMD": NO_ALIGNMENT,
    "stage 4 alone": {"network.stages": [4]},
}
GRID = [
    {"teacher.neighbours": k, "teacher.smoothing": smoothing, "teacher.recentring": rate}
    for k, smoothing, rate in product((7, 10, 14), (0.85, 0.92, 0.96), (0, 0.3, 0.6))
]


@dataclass
class Task:
    cases: list[Case]
    config: Config
    seeds: range = range(1)

    @cached_property
    def classes(self) -> list[str]:
        return sorted(set(rename(self.cases[0].source.labels, {})))

    @cached_property
    def stages(self) -> tuple[int, ...]:
        return self.cases[0].source.spec.among(self.config.network.stages)

    @cached_property
    def source(self) -> Source:
        cache = self.cases[0].source
        return Source.of(
            cache.read(self.stages, cache.header.views), self.numbers(cache.labels), self.config
        )

    def numbers(self, labels: list[str]) -> np.ndarray:
        known = {name: k for k, name in enumerate(self.classes)}
        return np.array([known.get(name, -1) for name in rename(labels, {}, self.classes)])

    def targets(self) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        for case in self.cases:
            yield case.mix, case.target.read(self.stages), self.numbers(case.target.labels)

    def run(self, row: str, settings: dict | None = None) -> Results:
        config = load_config(self.config, settings)
        task = (
            self
            if config.network.stages == self.config.network.stages
            else replace(self, config=config)
        )
        for mix, target, truth in task.targets():
            yield row, mix, trial(task.source, target, truth, config, self.seeds)


def recipe(task: Task) -> Results:
    groups = task.cases[0].source.groups or [""] * len(task.source.labels)
    held_out = held_out_accuracy(task.source, units_of(groups))
    for row, mix, done in task.run("the config"):
        done.trust.signals["held_out_source_accuracy"] = held_out
        yield row, mix, done


def systems(task: Task) -> Results:
    for name in CACHED_SYSTEMS:
        for mix, target, truth in task.targets():
            yield name, mix, trial(task.source, target, truth, load_config(name), task.seeds)


def ablations(task: Task) -> Results:
    for row, settings in ABLATIONS.items():
        yield from task.run(row, settings)
    single = replace(task.source, features=task.source.features[:, :1])
    for mix, target, truth in task.targets():
        yield "one view of the source", mix, trial(single, target, truth, task.config)


def stress(task: Task) -> Results:
    """Cut hard cases from the full target, and from the source."""
    source, config = task.source, task.config
    _, target, truth = max(task.targets(), key=lambda one: len(one[1]))
    for k in np.unique(truth[truth >= 0]):
        yield (
            "the target holds one class",
            str(k),
            trial(source, target[truth == k], truth[truth == k], config),
        )
    for k in range(source.classes if source.classes > 2 else 0):
        kept = source.labels != k
        fewer = replace(
            source,
            features=source.features[kept],
            labels=source.labels[kept] - (source.labels[kept] > k).long(),
        )
        renumbered = np.where(truth == k, -1, truth - (truth > k))
        yield "the source lacks a class", str(k), trial(fewer, target, renumbered, config)
    half = np.random.default_rng(0).permutation(len(source.labels)) % 2 == 0
    fewer = replace(source, features=source.features[half], labels=source.labels[half])
    rest = source.features[~half, :1].numpy(), source.labels[~half].numpy()
    yield "no shift: two halves of the source", "half", trial(fewer, *rest, config)


def grid(task: Task) -> np.ndarray:
    """Return the teacher's accuracy and balanced accuracy: settings x cases x 2."""
    marks = []
    for _, target, truth in task.targets():
        problems = (Problem(task.source, target, load_config(task.config, one)) for one in GRID)
        marks.append(
            [Marks.of(problem.teacher.numpy(), truth[problem.order]) for problem in problems]
        )
    return np.array([[(one.accuracy, one.balanced) for one in case] for case in marks]).swapaxes(
        0, 1
    )


STUDIES: dict[str, Callable[[Task], Results]] = {
    "recipe": recipe,
    "systems": systems,
    "ablations": ablations,
    "stress": stress,
}
