import shutil

import numpy as np
import pytest

import pipeline
from pipeline.stages.adapt import adapt
from pipeline.stages.evaluate import evaluate
from pipeline.stages.predict import predict
from pipeline.stages.run import run as run_both
from tests.support import BRIEF, ENCODER, SMALLER, probabilities, rows_of, save, tissue

QUICK = SMALLER | BRIEF | {"encoder.name": ENCODER}


def test_predictions_file(run, labs):
    rows, classes = rows_of(run / "predictions.csv"), ["glands", "lymphocytes", "stroma", "tumour"]
    assert list(rows[0])[:7] == [
        "path",
        "prediction",
        "confidence",
        *(f"p_{name}" for name in classes),
    ]
    assert [labs[1] / row["path"] for row in rows] == sorted(labs[1].rglob("*.png"))
    p = probabilities(run / "predictions.csv")
    np.testing.assert_allclose(p.sum(1), 1, atol=1e-5)
    assert [(row["prediction"], float(row["confidence"])) for row in rows] == [
        (classes[one.argmax()], one.max()) for one in p
    ]
    assert np.mean([row["path"].startswith(row["prediction"]) for row in rows]) > 0.8


@pytest.mark.parametrize("config", ["default", "paper"])
def test_target_labels_never_reach_training(labs, caches, tmp_path, config):
    """True, shuffled and absent labels: as class folders, so the rows' order changes with them."""
    files = sorted(labs[1].rglob("*.png"))
    true = [file.parent.name for file in files]
    labellings = {
        "true": true,
        "shuffled": np.random.default_rng(0).permutation(true),
        "absent": [""] * len(files),
    }
    results = []
    for name, labels in labellings.items():
        for file, label in zip(files, labels, strict=True):
            (tmp_path / name / label).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, tmp_path / name / label)
        target = pipeline.extract(tmp_path / name, tmp_path / f"{name}.zarr", like=caches[0])
        folder = adapt(
            caches[0], target.path, tmp_path / f"{name}-run", config=config, settings=BRIEF
        )[0].path
        results.append({row.pop("path")[-8:]: row for row in rows_of(folder / "predictions.csv")})
    assert results[0] == results[1] == results[2]
    assert len(results[0]) == len(files)


def test_the_estimator_and_the_source_only_config_give_the_runs_models(run, caches, tmp_path):
    source, target = map(pipeline.open_cache, caches)
    adapter = pipeline.DomainAdapter(settings=BRIEF).fit(
        source.read(views=8), source.labels, X_target=target.features
    )
    np.testing.assert_allclose(
        adapter.predict_proba(target.features), probabilities(run / "predictions.csv"), atol=1e-5
    )
    adapt(*caches, tmp_path / "baseline", config="default-source-only")
    np.testing.assert_allclose(
        probabilities(tmp_path / "baseline/predictions.csv"),
        probabilities(run / "source-only.csv"),
        atol=1e-5,
    )


def test_the_saved_config_repeats_the_run(run, caches, tmp_path):
    adapt(*caches, tmp_path / "again", config=run / "config.yaml")
    adapt(*caches, tmp_path / "other", config=run / "config.yaml", settings={"train.seed": 1})
    first, again, other = (
        (one / "model.safetensors").read_bytes()
        for one in (run, tmp_path / "again", tmp_path / "other")
    )
    assert first == again != other


@pytest.mark.parametrize("scope", ["patch", "cohort"])
def test_predict_gives_what_adapt_wrote_for_a_cache_a_cohort_or_one_patch(labs, tmp_path, scope):
    settings = QUICK | {"stain.scope": scope}
    run, predictions = run_both(*labs, tmp_path / "run", settings=settings)
    sources = {
        run.path / "caches/target.zarr": slice(None),
        labs[1]: slice(None),
        labs[1] / predictions.paths[9]: [9],
    }
    for source, rows in sources.items():
        predict(run.path, source, tmp_path / "p.csv", overwrite=True)
        np.testing.assert_allclose(
            probabilities(tmp_path / "p.csv"),
            probabilities(run.path / "predictions.csv")[rows],
            atol=1e-4,
        )


def test_run_reuses_caches_until_images_change(labs, tmp_path):
    target, folder = shutil.copytree(labs[1], tmp_path / "b"), tmp_path / "run"

    def again():
        run_both(labs[0], target, folder, settings=QUICK, overwrite=True)
        return [
            (folder / f"caches/{name}.zarr/zarr.json").stat().st_mtime_ns
            for name in ("source", "target")
        ]

    first = again()
    (folder / "notes.txt").write_text("mine")
    assert again() == first
    save(target / "glands/0000.png", tissue(1, seed=5)[0])
    assert [now == then for now, then in zip(again(), first, strict=True)] == [True, False]
    assert (folder / "notes.txt").read_text() == "mine"


def test_unreadable_rows_are_marked_and_shared_images_reported(labs, caches, tmp_path, caplog):
    target = shutil.copytree(labs[1], tmp_path / "b")
    (target / "glands/0001.png").write_bytes(b"")
    shutil.copy(labs[0] / "glands/0000.png", target / "glands/copy.png")
    cache = pipeline.extract(target, tmp_path / "b.zarr", like=caches[0])
    adapt(caches[0], cache.path, tmp_path / "run", settings=BRIEF)
    row = rows_of(tmp_path / "run/predictions.csv")[1]
    assert {value for value in row.values() if value} == {"glands/0001.png", "unreadable"}
    assert evaluate(tmp_path / "run").scored == 32
    assert "in the source too, which inflates scores: glands/copy.png" in caplog.text


def test_the_class_map_leaves_out_source_classes_and_never_target_rows(caches, tmp_path):
    settings = BRIEF | {"classes.map": {"GLANDS": None, "stroma": "tumour"}}
    run, predictions = adapt(*caches, tmp_path / "run", settings=settings)
    assert run.record.classes == ["lymphocytes", "tumour"]
    assert (predictions.made.sum(), evaluate(run.path).scored) == (32, 24)


def test_paper_learns_real_tissue(crosslab, tmp_path):
    task = crosslab / "tasks/ebhi-to-lc25000"
    settings = {"encoder.name": ENCODER, "encoder.size": 128, "train.epochs": 5}
    run_both(
        task / "source.csv",
        task / "target-full.csv",
        tmp_path / "run",
        config="paper",
        settings=settings,
    )
    assert evaluate(tmp_path / "run").accuracy > 0.8
