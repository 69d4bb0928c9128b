import shutil

import numpy as np
import pytest

from pipeline import HistoshiftError
from pipeline.stages.evaluate import evaluate, match
from tests.support import rows_of


def test_labels_from_anywhere(run, labs, caches, tmp_path):
    rows = rows_of(run / "predictions.csv")
    scores = evaluate(run)
    assert scores.accuracy == np.mean([row["path"].startswith(row["prediction"]) for row in rows])
    lines = [
        "{1},{0}".format(*row["path"].upper().replace("PNG", "png").split("/")) for row in rows
    ]
    (tmp_path / "names.csv").write_text("\n".join(["path,label", *reversed(lines)]))
    for labels in (
        labs[1],
        caches[1],
        shutil.copytree(labs[1], tmp_path / "moved"),
        tmp_path / "names.csv",
    ):
        assert evaluate(run, labels) == scores


def test_a_class_map_joins_other_names(run, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("path,label\ntumour/0031.png,TUM\n")
    with pytest.raises(HistoshiftError, match=r"not TUM.*classes\.map"):
        evaluate(run, labels)
    assert list(evaluate(run, labels, settings={"classes.map": {"tum": "Tumour"}}).recall) == [
        "tumour"
    ]


def test_labels_of_other_patches(run, tmp_path):
    (tmp_path / "labels.csv").write_text("path,label\nx.png,tumour\n")
    with pytest.raises(HistoshiftError, match="No path"):
        evaluate(run, tmp_path / "labels.csv")


def test_a_file_name_that_repeats_matches_nothing():
    assert match(["a/1.png", "b/1.png", "b/2.png"], "/x", ["1.png", "2.png"], "/y", ["p", "q"]) == [
        "",
        "",
        "q",
    ]
