import json
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

import pipeline
from benchmarks.mosaic import GLASS, write_mosaic
from pipeline.patches.synthetic import CLASSES, LAB_A
from pipeline.results.palette import colours
from pipeline.results.run_folder import Run
from pipeline.slides import reader
from pipeline.stages.evaluate import evaluate
from pipeline.stages.fine_tune import fine_tune
from pipeline.stages.predict import predict
from tests.slide_support import SHAPE, SIDE, annotate, cell_of, drawn, layout, ring, write_slide
from tests.support import BRIEF, as_options, everything_in, probabilities, rows_of, save, tissue


def test_each_slide_is_right_whatever_its_mix(slide_run, slide_cache):
    rows = rows_of(slide_run / "predictions.csv")
    truths = {"mixed.tif": layout(), "tumour.1.tif": layout(["tumour"] * 4)}
    assert slide_cache.header.stains.keys() == truths.keys()
    for name, truth in truths.items():
        own = {cell_of(row): row["prediction"] for row in rows if row["path"] == name}
        assert own.keys() == truth.keys()
        assert np.mean([own[cell] == truth[cell] for cell in truth]) > 0.8


def test_predict_gives_what_adapt_wrote_with_maps_and_areas(cli, slide_run, slide_cache, tmp_path):
    cli("predict", slide_run, slide_cache.header.input, "-o", tmp_path / "out")
    np.testing.assert_allclose(
        *(probabilities(one / "predictions.csv") for one in (tmp_path / "out", slide_run)),
        atol=1e-4,
    )
    assert {one.name for one in (tmp_path / "out").iterdir()} == {
        "predictions.csv",
        *(one.name for one in (slide_run / "slides").iterdir()),
    }
    rows = [row for row in rows_of(slide_run / "predictions.csv") if row["path"] == "mixed.tif"]
    for area in rows_of(tmp_path / "out/areas.csv")[:4]:
        count = sum(row["prediction"] == area["class"] for row in rows)
        assert (int(area["tiles"]), float(area["area_mm2"])) == (count, round(count * 0.048**2, 4))
    picture, scale = (
        np.array(Image.open(tmp_path / "out/mixed.classes.png"), float),
        1600 / (13 * SIDE),
    )
    for row in rows:
        x, y = (round((int(row[axis]) + SIDE / 2) * scale) for axis in "xy")
        seen, hues = (
            picture[y, x] - picture[y, x].mean(),
            colours(4) - colours(4).mean(1, keepdims=True),
        )
        assert (
            CLASSES[np.linalg.norm(hues * 165 / 255 - seen, axis=1).argmin()] == row["prediction"]
        )
    assert (picture[20, 20] == GLASS).all()
    assert (
        "Give -o a folder"
        in cli(
            "predict", slide_run, slide_cache.path, "-o", tmp_path / "a.geojson", status=1
        ).stderr
    )


def test_geojson_keeps_qupaths_rules(cli, run, crosslab, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "bounds", lambda _: (900, 600, 600, 500))
    slide, output = crosslab.parent / "slides/cmu-1-small-region.svs", tmp_path / "tiles.geojson"
    assert "0.5 microns a pixel, the default" in cli("predict", run, slide, "-o", output).stderr
    made, tree = predict(run, slide, tmp_path / "p.csv"), json.loads(output.read_text())
    assert tree["type"] == "FeatureCollection" and len(tree["features"]) == len(made.paths) > 10
    for one, (x, y), label in zip(tree["features"], made.xy - (900, 600), made.labels, strict=True):
        properties, side = one["properties"], 96 * 0.5 / 0.499
        assert (one["type"], one["geometry"]["type"], properties["objectType"]) == (
            "Feature",
            "Polygon",
            "tile",
        )
        np.testing.assert_allclose(
            one["geometry"]["coordinates"], [ring(x, y, x + side, y + side)], atol=0.01
        )
        assert properties["classification"] == {
            "name": label,
            "color": colours(4)[CLASSES.index(label)].tolist(),
        }
        assert properties["measurements"]["confidence"] == properties["measurements"][f"p_{label}"]
    assert "null" not in output.read_text()
    annotate(tmp_path / "drawn.svs")
    assert (
        "never replaced"
        in cli(
            "predict", run, slide, "-o", tmp_path / "drawn.geojson", "--overwrite", status=1
        ).stderr
    )


@pytest.mark.parametrize("name", ["notes.csv", "figure.png", "mixed.geojson"])
def test_overwriting_results_never_removes_the_users_own_file(
    cli, run, slide_cache, tmp_path, name
):
    line = "predict", run, slide_cache.path, "-o", tmp_path / "results", "--overwrite"
    cli(*line)
    cli(*line)
    (own := tmp_path / "results" / name).write_text("mine")
    assert "never replaced" in cli(*line, status=1).stderr
    assert own.read_text() == "mine"


def test_20x_and_40x_give_nearly_the_same_predictions(run, tmp_path):
    doubled = {
        place: np.array(Image.fromarray(one).resize((2 * SIDE,) * 2, Image.Resampling.LANCZOS))
        for place, one in drawn(layout()).items()
    }
    slides = (
        write_slide(tmp_path / "20.tif"),
        write_mosaic(tmp_path / "40.tif", doubled, SHAPE, 0.25),
    )
    low, high = (predict(run, one, one.with_suffix(".csv")).probabilities for one in slides)
    assert np.abs(low - high).mean() < 0.03


@pytest.mark.parametrize("stated", [None, 352.8], ids=["none", "72 dpi"])
def test_no_scale_is_never_guessed(cli, caches, tmp_path, stated):
    command = (
        "extract",
        write_slide(tmp_path / "a.tif", mpp=stated),
        "-o",
        tmp_path / "a.zarr",
        "--like",
        caches[0],
    )
    assert (
        "a.tif: it states no microns a pixel" in (message := cli(*command, status=1).stderr)
        and "--mpp" in message
    )
    cli(*command, "--mpp", 0.5)
    assert len(pipeline.open_cache(tmp_path / "a.zarr")) == 20


def test_bad_slides_lose_only_their_damage_and_a_rerun_does_only_that(cli, caches, tmp_path):
    folder, output = tmp_path / "in", tmp_path / "out.h5"
    write_slide(folder / "good.tif")
    write_mosaic(
        folder / "blank.tif", {(0, 0): np.full((SIDE, SIDE, 3), GLASS, np.uint8)}, SHAPE, 0.5
    )
    (folder / "broken.svs").write_bytes(b"II*\0 cut short")
    holed = write_slide(folder / "holed.tif", seed=1)
    with tifffile.TiffFile(holed) as file:
        start = file.pages[0].dataoffsets[2 * SHAPE[1] + 4]
    with holed.open("r+b") as file:
        file.seek(start)
        file.write(bytes(200))
    command = "extract", folder, "-o", output, "--like", caches[0], "--json"
    slides = json.loads(cli(*command, status=1).stdout)["slides"]
    assert {name: one["status"] for name, one in slides.items()} == {
        "blank.tif": "empty",
        "broken.svs": "failed",
        "good.tif": "ok",
        "holed.tif": "partial",
    }
    assert slides["holed.tif"]["reason"] == "1 of 20 tiles cannot be read"
    cache = pipeline.open_cache(output)
    assert [cache.keys[row] for row in np.flatnonzero(~cache.readable)] == ["holed.tif at 384,192"]

    for name in ("blank.tif", "broken.svs"):
        (folder / name).unlink()
    write_slide(holed, seed=1)
    assert "20 patches were unchanged" in cli(*command).stderr
    assert "Reusing" in cli(*command).stderr
    assert everything_in(pipeline.open_cache(output)) == everything_in(
        pipeline.extract(folder, tmp_path / "new.zarr", like=caches[0])
    )
    (folder / "good.tif").unlink()
    assert "already exists" in cli(*command, status=1).stderr


def test_annotated_slides_as_the_source_and_for_scoring(cli, caches, slide_cache, tmp_path):
    source, target = (
        annotate(write_slide(tmp_path / "a/a.tif", lab=LAB_A)),
        write_slide(tmp_path / "b/mixed.tif"),
    )
    cache = pipeline.extract(source, tmp_path / "a.zarr", like=caches[0])
    assert cache.labels == [one for name in CLASSES for one in [name] * 4 + [""]]
    assert (
        len(pipeline.extract(source, tmp_path / "few.zarr", like=caches[0], annotated_only=True))
        == 16
    )
    assert (
        "4 source rows have no class"
        in cli(
            "adapt", cache.path, slide_cache.path, "-o", tmp_path / "run", *as_options(BRIEF)
        ).stderr
    )
    scores = evaluate(tmp_path / "run", annotate(target).parent)
    assert scores.scored == 16 and scores.accuracy > 0.5

    settings = {"train.epochs": 1, "train.batch_size": 4, "views.count": 1}
    tuned = fine_tune(
        source, target, tmp_path / "tuned", init=tmp_path / "run", settings=settings, report=False
    )[0]
    assert (tuned.record.source.rows, tuned.record.target.rows, evaluate(tuned.path).scored) == (
        16,
        20,
        16,
    )


def test_an_audit_of_tiles(cli, slide_run, tmp_path):
    run = shutil.copytree(slide_run, tmp_path / "run")
    cli("audit", run, "--count", 10)
    guesses = dict(zip((made := Run.open(run).predictions()).keys, made.labels, strict=True))
    rows = [
        f"{row['path']},{row['x']},{row['y']},"
        + ("other" if at < 3 else guesses[f"{row['path']} at {row['x']},{row['y']}"])
        for at, row in enumerate(rows_of(run / "audit.csv"))
    ]
    (run / "audit.csv").write_text("\n".join(["path,x,y,label", *rows]))
    assert (
        json.loads(cli("audit", run, "--labels", run / "audit.csv", "--json").stdout)["adapted"][
            "accuracy"
        ]
        == 0.7
    )


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_slide_among_patches_is_refused(cli, tmp_path, suffix):
    folder = save(tmp_path / f"in/a.{suffix}", tissue(1)[0]).parent
    slide = write_slide(folder / "glands/whole.tif")
    assert "both whole slides" in cli("extract", folder, "-o", tmp_path / "a.zarr", status=1).stderr
    assert "is a whole slide" in cli("normalize", slide, "-o", tmp_path / "out", status=1).stderr
