"""Scores of predictions against labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import confusion_matrix, f1_score


@dataclass(frozen=True)
class Scores:
    """Fractions from 0 to 1. Means over classes take those that have labelled patches."""

    scored: int
    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    recall: dict[str, float]
    classes: list[str]
    confusion_matrix: list[list[int]]  # a row for each true class, a column for each predicted


def score(truth: Sequence[str], predicted: Sequence[str], classes: Sequence[str]) -> Scores:
    """Score `predicted`. A true class that is not in `classes` counts, and is always missed."""
    present = sorted(set(truth))
    names = [*classes, *(name for name in present if name not in classes)]
    matrix = confusion_matrix(truth, predicted, labels=names)
    recall = {
        name: float(matrix[k, k] / matrix[k].sum())
        for k, name in enumerate(names)
        if name in present
    }
    return Scores(
        scored=len(truth),
        accuracy=float(matrix.trace() / matrix.sum()),
        balanced_accuracy=float(np.mean(list(recall.values()))),
        macro_f1=float(
            f1_score(truth, predicted, labels=present, average="macro", zero_division=0)
        ),
        recall=recall,
        classes=names,
        confusion_matrix=matrix.tolist(),
    )
