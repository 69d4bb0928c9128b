"""Signs of how good a model is on the target, none of which needs the target's labels."""

from collections.abc import Sequence

import numpy as np
import torch

from pipeline.learn.discriminant import Discriminant
from pipeline.learn.model import Answers
from pipeline.learn.network import Head
from pipeline.learn.problem import Problem, Source

FOLDS = 3
_ROWS_A_FOLD = 2000


def target_signals(
    problem: Problem, answers: Answers, other_seeds: Sequence[Head]
) -> dict[str, float]:
    """`answers` are for all of the target's rows, in their own order."""
    chosen, rows = problem.order[problem.sample].numpy(), problem.sampled.numpy()
    guesses = answers.probabilities[chosen].argmax(1)
    teacher = problem.teacher[problem.sample].numpy()
    signals = {
        "support": teacher[np.arange(len(rows)), guesses].mean(),
        "source_only_agreement": np.mean(guesses == answers.source_only[chosen].argmax(1)),
        "unfamiliar_share": answers.unfamiliar[chosen].mean(),
    }
    if other_seeds:
        signals["seed_agreement"] = np.mean(
            [head.infer(rows)[1].argmax(1) == guesses for head in other_seeds]
        )
    return {name: float(value) for name, value in signals.items()}


def held_out_accuracy(source: Source, units: np.ndarray) -> float:
    """Score the source-only classifier on parts of the source that it was not fitted on.

    Rows of one unit, such as a slide, are held out together.
    """
    folds, right, scored = torch.from_numpy(units % FOLDS), 0.0, 0
    for fold in folds.unique():
        held = (folds == fold).nonzero()[:, 0]
        rows = held[:: -(-len(held) // _ROWS_A_FOLD)]
        whitening, discriminant = Discriminant.fit(
            source.features, source.labels, source.shrinkage, among=folds != fold
        )
        guesses = discriminant(whitening(source.features[rows, 0])).argmax(1)
        right += len(held) * (guesses == source.labels[rows]).float().mean().item()
        scored += len(held)
    return right / scored
