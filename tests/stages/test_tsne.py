import shutil

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from pipeline.results.tsne_figure import Points, draw, embed
from pipeline.stages.tsne import tsne
from tests.support import rows_of


def test_the_run_folder_is_enough(run, tmp_path):
    figure, table = tsne(shutil.copytree(run, tmp_path / "moved"))
    assert figure.read_bytes().startswith(b"\x89PNG")
    rows = rows_of(table)
    assert [row["domain"] for row in rows] == ["source"] * 48 + ["target"] * 32
    points = [(float(row["x"]), float(row["y"])) for row in rows]
    nearest = NearestNeighbors(n_neighbors=1).fit(points).kneighbors(return_distance=False)[:, 0]
    assert (
        np.mean([row["label"] == rows[at]["label"] for row, at in zip(rows, nearest, strict=True)])
        > 0.8
    )


@pytest.mark.parametrize("count", [3, 12])
@pytest.mark.parametrize("spread", [0, 1])
def test_few_or_identical_rows(count, spread):
    points = embed(spread * np.random.default_rng(0).normal(size=(count, 8)), 0)
    assert np.isfinite(points).all()
    assert points.shape == (count, 2)


def test_labels_stay_text(tmp_path):
    names = ["$x$", "<b>x</b>", "_hidden", "$\\bad{$"]
    draw((tmp_path / "f.svg", "svg"), {"": Points(np.eye(4, 2), np.zeros(4, bool), names)}, [], "")
    text = (tmp_path / "f.svg").read_text()
    assert all(name.replace("<", "&lt;").replace(">", "&gt;") in text for name in names)
