import pytest

from pipeline.results.metrics import score


def test_longhand():
    # The model knows a, b and c. No patch is c, and x is a class that it does not know.
    scores = score(list("aaaabbx"), list("aaabbca"), list("abc"))
    assert scores.classes == list("abcx")
    assert scores.confusion_matrix == [[3, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 0], [1, 0, 0, 0]]
    assert scores.recall == {"a": 3 / 4, "b": 1 / 2, "x": 0}
    assert scores.accuracy == pytest.approx(4 / 7)
    assert scores.balanced_accuracy == pytest.approx((3 / 4 + 1 / 2 + 0) / 3)
    assert scores.macro_f1 == pytest.approx((6 / 8 + 2 / 4 + 0) / 3)
