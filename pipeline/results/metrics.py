"""Scores of predictions against labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.results.intervals import Interval, interval, share_interval, units_of
from pipeline.tables import rows_by_value

CALIBRATION_BINS = 10
SCORE_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
    "auroc": "AUROC",
}


@dataclass(frozen=True)
class GroupScores:
    scored: int
    accuracy: float
    balanced_accuracy: float


@dataclass(frozen=True)
class Scores:
    """Fractions from 0 to 1. Means over classes take those that have labelled patches."""

    scored: int
    accuracy: float
    balanced_accuracy: float
    macro_f1: float
    auroc: float | None  # the mean of each class against the rest; it needs two classes
    calibration_error: float
    intervals: dict[str, Interval]  # 95%, for the first four
    recall: dict[str, float]
    recall_intervals: dict[str, Interval]
    classes: list[str]
    confusion_matrix: list[list[int]]  # a row for each true class, a column for each predicted
    groups: dict[str, GroupScores]


def score(
    labels: Sequence[str], probabilities: np.ndarray, classes: Sequence[str], groups: Sequence[str]
) -> Scores:
    """Score N x K `probabilities`. A label outside `classes` counts, and is always missed."""
    names = [*classes, *sorted(set(labels) - set(classes))]
    number = {name: k for k, name in enumerate(names)}
    truth, guess = np.array([number[label] for label in labels]), probabilities.argmax(1)
    cells, correct, units = truth * len(names) + guess, truth == guess, units_of(groups)
    present = np.unique(truth)

    def confusion(rows: np.ndarray) -> np.ndarray:
        return np.bincount(cells[rows], minlength=len(names) ** 2).reshape(len(names), -1)

    statistics: dict[str, Callable[[np.ndarray], float]] = {
        "accuracy": lambda rows: float(correct[rows].mean()),
        "balanced_accuracy": lambda rows: _balanced_accuracy(confusion(rows)),
        "macro_f1": lambda rows: _macro_f1(confusion(rows)),
    }
    if len(present) > 1 and (known := present[present < len(classes)]).size:
        statistics["auroc"] = _auroc(truth, probabilities, known)
    everything = np.ones(len(truth), bool)
    values = {name: statistic(everything) for name, statistic in statistics.items()}
    return Scores(
        scored=len(truth),
        accuracy=values["accuracy"],
        balanced_accuracy=values["balanced_accuracy"],
        macro_f1=values["macro_f1"],
        auroc=values.get("auroc"),
        calibration_error=calibration_error(probabilities.max(1), correct),
        intervals={name: interval(statistic, units) for name, statistic in statistics.items()},
        recall={names[k]: float(correct[truth == k].mean()) for k in present},
        recall_intervals={
            names[k]: share_interval(correct[truth == k], units[truth == k]) for k in present
        },
        classes=names,
        confusion_matrix=confusion(everything).tolist(),
        groups={
            group: GroupScores(
                len(rows),
                float(correct[rows].mean()),
                _balanced_accuracy(confusion(np.array(rows))),
            )
            for group, rows in sorted(rows_by_value(groups).items())
            if group
        },
    )


def calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """Return the mean gap between confidence and accuracy, over bins of equal width."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(correct))


def _balanced_accuracy(matrix: np.ndarray) -> float:
    present = matrix.any(1)
    return float(np.mean(matrix.diagonal()[present] / matrix.sum(1)[present]))


def _macro_f1(matrix: np.ndarray) -> float:
    present = matrix.any(1)
    return float(np.mean(2 * matrix.diagonal()[present] / (matrix.sum(0) + matrix.sum(1))[present]))


def _auroc(
    truth: np.ndarray, probabilities: np.ndarray, classes: np.ndarray
) -> Callable[[np.ndarray], float]:
    """Return AUROC as a function of the rows kept. It sorts once, as an interval calls it often."""
    ranks = {k: np.unique(probabilities[:, k], return_inverse=True)[1] for k in classes}

    def statistic(rows: np.ndarray) -> float:
        areas = []
        for k, rank in ranks.items():
            own, others = rank[rows & (truth == k)], rank[rows & (truth != k)]
            if len(own) and len(others):
                ties = np.bincount(others, minlength=rank.max() + 1)
                areas.append((ties.cumsum() - ties / 2)[own].mean() / len(others))
        return float(np.mean(areas)) if areas else np.nan

    return statistic
