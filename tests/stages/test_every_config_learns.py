"""An easy real task: three Kather classes, with 40 source and 20 target patches of each."""

import pytest

import pipeline
from pipeline.config import CACHED_SYSTEMS
from pipeline.stages.compare import compare
from pipeline.stages.evaluate import evaluate
from pipeline.stages.fine_tune import fine_tune
from pipeline.tables import write_table
from tests.support import ENCODER, VIT


@pytest.fixture(scope="module")
def task(crosslab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("easy")
    classes = {
        name: sorted((crosslab / "images/kather" / name).iterdir())
        for name in ("01_TUMOR", "04_LYMPHO", "07_ADIPOSE")
    }
    parts = {"source": slice(0, None, 5), "target": slice(2, None, 10), "half": slice(0, None, 10)}
    for domain, rows in parts.items():
        listed = ((file, name) for name, files in classes.items() for file in files[rows])
        write_table(folder / f"{domain}.csv", ["path", "label"], listed)
    return folder / "source.csv", folder / "target.csv", folder / "half.csv"


def test_on_caches(task, tmp_path):
    source = pipeline.extract(
        task[0], tmp_path / "a.zarr", config="paper", encoder=ENCODER, settings={"encoder.size": 96}
    )
    target = pipeline.extract(task[1], tmp_path / "b.zarr", like=source)
    methods = [*CACHED_SYSTEMS, "default", "default-source-only"]
    rows = compare(
        source.path,
        target.path,
        tmp_path / "all",
        methods=methods,
        seeds=[0],
        settings={"train.epochs": 3},
    )
    assert [row.method for row in rows if row.scores[0][0] > 70] == methods


@pytest.mark.parametrize("config", [*CACHED_SYSTEMS, "tvt"])
def test_end_to_end(config, task, tmp_path):
    whole, target, half = task
    name, size = (VIT, 42) if config == "tvt" else (ENCODER, 48)
    if config == "paper":  # it does not learn from as little as the others do
        source, settings = whole, {"encoder.size": 64, "train.epochs": 3}
    else:
        source, settings = half, {"encoder.size": size, "train.epochs": 2, "train.batch_size": 16}
    settings["encoder.name"] = name
    run = fine_tune(
        source, target, tmp_path / "run", config=config, settings=settings, report=False
    )[0]
    assert evaluate(run.path).accuracy > 0.7
