import shutil

import pytest

from pipeline.results.run_folder import Run
from pipeline.stages.embedded import Embedded
from pipeline.stages.evaluate import evaluate
from pipeline.stages.figures import convergence
from tests.support import rows_of

STARTS = {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}


def test_every_figure_in_every_format(cli, run, tmp_path):
    cli("figures", run, "-o", tmp_path, "--format", "png,svg,pdf")
    for name in ("tsne", "tsne-epochs", "samples", "convergence"):
        assert all(
            (tmp_path / f"{name}.{kind}").read_bytes().startswith(start)
            for kind, start in STARTS.items()
        )
    assert "Target, normalised" in (tmp_path / "samples.svg").read_text()
    assert "already exists" in cli("figures", run, "-o", tmp_path, status=1).stderr


def test_a_curve_ends_at_the_runs_accuracy(run):
    [curve] = convergence({"default": [Embedded(Run.open(run))]}, None)["default"]
    assert len(curve) == 4 and curve[-1] == pytest.approx(100 * evaluate(run).accuracy)


def test_each_epoch_shows_the_same_patches(cli, run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    cli("tsne", copy, "--epochs", "0,3", "--points", "12")
    rows = rows_of(copy / "tsne-epochs.csv")
    first, last = ([row["path"] for row in rows if row["epoch"] == epoch] for epoch in "03")
    assert first == last and len(first) == 12
    assert (
        "It has: 0, 1, 2, 3" in cli("tsne", copy, "--epochs", "9", "--overwrite", status=1).stderr
    )
