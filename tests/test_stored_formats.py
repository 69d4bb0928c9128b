"""What each released format version stored must open, whole, for ever.

`fixtures/v1` holds synthetic tissue's caches, a run and a stain reference. Never write them again:
add a folder for a new version. `fixtures/v2` holds the one format that has one: normalised images.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.config import load_config
from pipeline.results.run_folder import Run
from pipeline.stages.adapt import adapt
from pipeline.stages.convert import convert
from pipeline.stages.predict import predict
from pipeline.stain.reference import stain_spec
from tests.support import probabilities

FIXTURES = Path(__file__).parent / "fixtures"


def versions_with(name):
    found = sorted(path.parent for path in FIXTURES.glob(f"*/{name}"))
    assert found
    return pytest.mark.parametrize("stored", found, ids=lambda path: path.name)


@versions_with("a.zarr")
def test_caches(stored, tmp_path):
    expected = json.loads((stored / "expected.json").read_text())
    for name, facts in expected["caches"].items():
        (cache := pipeline.open_cache(stored / name)).verify()
        assert (cache.keys, cache.labels) == (facts["keys"], facts["labels"])
        np.testing.assert_allclose(
            cache.read(views=cache.header.views).sum((1, 2)), facts["sums"], rtol=1e-5
        )
    exported, slides = (
        convert(stored / "stamp", tmp_path / "a.zarr"),
        pipeline.open_cache(stored / "slides.h5"),
    )
    assert exported.spec == slides.spec
    np.testing.assert_allclose(exported.features, slides.features, rtol=1e-3, atol=1e-4)


@versions_with("run")
def test_a_run(cli, stored, tmp_path):
    run = shutil.copytree(stored / "run", tmp_path / "run")
    Run.open(run).verify()
    again = predict(run, stored / "b.h5", tmp_path / "p.csv").probabilities
    np.testing.assert_allclose(again, probabilities(run / "predictions.csv"), atol=1e-4)
    assert (
        json.loads(cli("evaluate", run, "--json").stdout)["accuracy"]
        == json.loads((stored / "expected.json").read_text())["accuracy"]
    )
    for verb in ("tsne", "report"):
        cli(verb, run)
    assert (
        adapt(stored / "a.zarr", stored / "b.h5", tmp_path / "again", config=run / "config.yaml")[
            0
        ].record.classes
        == Run.open(run).record.classes
    )


@versions_with("normalised")
def test_a_stain_reference_and_its_images(stored, tmp_path):
    record = stored / "normalised/histoshift-stains.json"
    expected = tuple(json.loads(record.read_text())["spec"]["reference"])
    assert stain_spec(load_config(settings={"stain.reference": record}).stain).reference == expected
    cache = pipeline.extract(
        record.parent, tmp_path / "a.zarr", encoder="resnet18.a1_in1k", views=2
    )
    assert cache.spec.stain.reference == expected != stain_spec(load_config().stain).reference


@pytest.mark.parametrize(
    "name", ["run/run.json", "a.zarr/zarr.json", "normalised/histoshift-stains.json"]
)
def test_a_newer_version_is_refused_by_name(cli, tmp_path, name):
    copy = shutil.copytree(FIXTURES / "v1" / Path(name).parent, tmp_path / Path(name).parent)
    (tmp_path / name).write_text(
        re.sub(r'(version\\?": )\d+', r"\g<1>99", (tmp_path / name).read_text(), count=1)
    )
    message = cli("info", copy, status=1).stderr
    assert str(copy) in message and "format version 99" in message
