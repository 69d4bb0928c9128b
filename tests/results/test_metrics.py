import numpy as np
import pytest
from sklearn import metrics

from pipeline.results.metrics import calibration_error, score


def test_longhand():
    # The model knows a, b and c. No patch is c, and x is a class that it does not know.
    scores = score(list("aaaabbx"), np.eye(3)[[0, 0, 0, 1, 1, 2, 0]], list("abc"), [*"ppqqqq", ""])
    assert scores.classes == list("abcx")
    assert scores.confusion_matrix == [[3, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 0], [1, 0, 0, 0]]
    assert scores.recall == {"a": 3 / 4, "b": 1 / 2, "x": 0}
    assert scores.accuracy == pytest.approx(4 / 7)
    assert scores.balanced_accuracy == pytest.approx((3 / 4 + 1 / 2 + 0) / 3)
    assert scores.macro_f1 == pytest.approx((6 / 8 + 2 / 4 + 0) / 3)
    assert {name: (one.scored, one.accuracy) for name, one in scores.groups.items()} == {
        "p": (2, 1),
        "q": (4, 0.5),
    }


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=90)
    votes = rng.integers(1, 5, (90, 3)) + 2 * np.eye(3)[truth]  # with many ties
    p = votes / votes.sum(1, keepdims=True)
    scores = score([str(k) for k in truth], p, list("012"), [""] * 90)
    assert scores.auroc == pytest.approx(metrics.roc_auc_score(truth, p, multi_class="ovr"))
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(truth, p.argmax(1), average="macro"))
    assert all(low < getattr(scores, name) < high for name, (low, high) in scores.intervals.items())


def test_one_class_has_no_auroc():
    assert score(["a"] * 3, np.eye(2)[[0, 0, 1]], list("ab"), [""] * 3).auroc is None


def test_calibration_error():
    confidence, correct = np.array([1, 0.92, 0.55, 0.55]), np.array([True, False, True, True])
    assert calibration_error(confidence, correct) == pytest.approx(
        (0.96 - 0.5) / 2 + (1 - 0.55) / 2
    )
