import shutil

import numpy as np
import pytest

from pipeline import HistoshiftError
from pipeline.results.matching import match
from pipeline.stages.evaluate import evaluate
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
    assert match(["a/1.png", "b/1.png", "b/2.png"], "/x", ["1.png", "2.png"], "/y") == [
        None,
        None,
        1,
    ]


def test_groups_come_from_the_labels(run, tmp_path):
    paths = [row["path"] for row in rows_of(run / "predictions.csv")]
    lines = (f"{path},{path.partition('/')[0]},slide {at % 2}" for at, path in enumerate(paths))
    (tmp_path / "labels.csv").write_text("\n".join(["path,label,group", *lines]))
    grouped = evaluate(run, tmp_path / "labels.csv")
    assert {name: one.scored for name, one in grouped.groups.items()} == {
        "slide 0": 16,
        "slide 1": 16,
    }
    assert grouped.intervals["accuracy"][0] < evaluate(run).intervals["accuracy"][0]
