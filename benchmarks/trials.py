"""Training on one case's features as `adapt` does, and only then scoring against its labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.config import Config
from pipeline.learn.fit import fit_head
from pipeline.learn.model import Model
from pipeline.learn.problem import Problem, Source
from pipeline.learn.signals import target_signals
from pipeline.results.metrics import calibration_error
from pipeline.results.trust import TrustReport
from pipeline.runtime.device import choose_device


@dataclass(frozen=True)
class Marks:
    """In percent. Patches of a class that the source lacks, numbered -1, are left out."""

    accuracy: float
    balanced: float
    calibration: float

    @classmethod
    def of(cls, probabilities: np.ndarray, truth: np.ndarray) -> "Marks":
        probabilities, truth = probabilities[truth >= 0], truth[truth >= 0]
        right = probabilities.argmax(1) == truth
        balanced = np.mean([right[truth == k].mean() for k in np.unique(truth)])
        return cls(
            100 * right.mean(), 100 * balanced, 100 * calibration_error(probabilities.max(1), right)
        )


@dataclass(frozen=True)
class Trial:
    marks: list[Marks]  # one for each seed
    source_only: Marks  # `default-source-only` on the same features
    trust: TrustReport
    truth: np.ndarray
    guesses: np.ndarray
    unfamiliar: np.ndarray


def trial(
    source: Source,
    target: np.ndarray,
    truth: np.ndarray,
    config: Config,
    seeds: Sequence[int] = (0,),
) -> Trial:
    problem = Problem(source, target, config)
    heads = [fit_head(problem, choose_device(), seed)[0] for seed in seeds]
    model = Model.around(heads[0], problem)
    answers = model.answer(target[:, 0])
    names = [str(k) for k in range(source.classes)]
    signals = target_signals(problem, answers, heads[1:2])
    return Trial(
        [Marks.of(head.infer(target[:, 0])[1], truth) for head in heads],
        Marks.of(answers.source_only, truth),
        TrustReport.of(names, answers.probabilities, answers.unfamiliar, signals),
        truth,
        answers.probabilities.argmax(1),
        answers.unfamiliar,
    )
