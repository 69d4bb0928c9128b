"""The other tools' files are written here by hand, as their sources lay them out."""

import json

import h5py
import numpy as np
import pytest
import torch

import pipeline
from pipeline.stages.convert import convert
from pipeline.stages.predict import predict
from tests.slide_support import feature, ring
from tests.support import BRIEF, as_options, blobs, everything_in, probabilities, rows_of

XY = np.array([[512 * (at % 10), 512 * (at // 10)] for at in range(40)])


def write_tool(tool, folder, name, features, encoder="uni"):
    home = {
        "clam": "h5_files",
        "trident": f"20x_256px_0px_overlap/features_{encoder}",
        "stamp": f"{encoder}-1a2b",
    }[tool]
    (folder / home).mkdir(parents=True, exist_ok=True)
    with h5py.File(folder / home / f"{name}.h5", "w") as file:
        xy = XY[: len(features)]
        if tool == "stamp":
            file["feats"], file["coords"] = features.astype("f2"), (xy * 0.25).astype("f4")
            file.attrs.update(tile_size_um=128.0, tile_size_px=224, unit="um", extractor=encoder)
        else:
            file["features"], file["coords"] = features.astype("f4"), xy.astype("i4")
        if tool == "trident":
            file["features"].attrs["encoder"] = encoder
            file["coords"].attrs.update(patch_size=256, patch_size_level0=512, level0_width="None")
    return folder


@pytest.mark.parametrize("tool", ["clam", "trident", "stamp"])
def test_adapt_and_predict_read_each_tool(cli, tool, tmp_path):
    (x, _), (target, truth) = blobs([20, 20]), blobs([30, 10], 1, 0.2)
    write_tool(tool, tmp_path / "a", "s.1", x)
    write_tool(tool, tmp_path / "b", "t", target)
    drawn = [feature("top", ring(0, 0, 5120, 1024)), feature("low", ring(0, 1024, 5120, 2048))]
    (tmp_path / "s.1.geojson").write_text(json.dumps(drawn))
    cli(
        "adapt",
        "--from-cache",
        tmp_path / "a",
        tmp_path / "b",
        "-o",
        tmp_path / "run",
        "--labels",
        tmp_path,
        "--mpp",
        0.25,
        *as_options(BRIEF),
    )
    rows = rows_of(tmp_path / "run/predictions.csv")
    assert [row["prediction"] for row in rows] == [("top", "low")[k] for k in truth]
    assert [[int(row["x"]), int(row["y"])] for row in rows] == XY.tolist()
    cli("predict", tmp_path / "run", tmp_path / "b", "-o", tmp_path / "t.geojson", "--mpp", 0.25)
    assert json.loads((tmp_path / "t.geojson").read_text())["features"][1]["geometry"][
        "coordinates"
    ] == [ring(512, 0, 1024, 512)]
    if tool == "stamp":  # without a scale, microns never pass as pixels
        cli("predict", tmp_path / "run", tmp_path / "b", "-o", tmp_path / "p.csv")
        assert rows_of(tmp_path / "p.csv")[1]["x_um"] == "128"


def test_slide_labels_empty_slides_and_refusals(cli, tmp_path):
    x, folder, output = blobs([20, 20])[0], tmp_path / "a", tmp_path / "a.zarr"
    for name, features in {"s1": x[:20], "s2": x[20:], "none": x[:0, 0]}.items():
        write_tool("trident", folder, name, features)
    (tmp_path / "labels.csv").write_text("slide_id,label\ns1.svs,a\ns2,b\n")
    cache = convert(folder, output, labels=tmp_path / "labels.csv")
    assert (cache.labels, cache.slides["none"].status) == (["a"] * 20 + ["b"] * 20, "empty")
    np.testing.assert_array_equal(cache.features, x.astype("f4"))

    broken = x.copy()
    broken[11, 0] = np.nan
    for at, (tool, features, encoder, message) in enumerate(
        [
            ("trident", x, "virchow", "encoder is uni in the first and virchow"),
            ("clam", x[:, :8], "", "of width 16"),
            ("clam", broken, "", "t at 512,512"),
        ]
    ):
        other = write_tool(tool, tmp_path / str(at), "t", features, encoder)
        assert message in cli("adapt", output, other, "-o", tmp_path / "run", status=1).stderr
    write_tool("trident", folder, "s1", x, "virchow")
    assert "several sets" in cli("convert", folder, "-o", tmp_path / "b.zarr", status=1).stderr


def test_each_layout_is_as_its_tool_writes_it_and_comes_back(slide_cache, slide_run, tmp_path):
    for layout in ("clam", "trident", "stamp"):
        convert(slide_cache.path, tmp_path / layout, layout=layout)
        back = predict(slide_run, tmp_path / layout, tmp_path / f"{layout}.csv", mpp=0.5)
        np.testing.assert_allclose(
            back.probabilities, probabilities(slide_run / "predictions.csv"), atol=2e-3
        )
        np.testing.assert_array_equal(back.xy, slide_cache.xy)
    features, xy = slide_cache.features[20:], slide_cache.xy[20:]

    def check(path, name, dtypes, scale=1):
        file = h5py.File(tmp_path / path)
        assert (file[name].dtype, file["coords"].dtype) == dtypes
        np.testing.assert_array_equal(file[name], features.astype(dtypes[0]))
        np.testing.assert_array_equal(file["coords"], xy * scale)
        return file

    check("clam/h5_files/tumour.1.h5", "features", ("f4", "i4"))
    np.testing.assert_array_equal(torch.load(tmp_path / "clam/pt_files/tumour.1.pt"), features)
    trident = check(
        "trident/20x_96px_0px_overlap/features_resnet18.a1_in1k/tumour.1.h5",
        "features",
        ("f4", "i8"),
    )
    assert {
        "patch_size_level0": 96,
        "level0_magnification": 20,
        "level0_width": 1248,
    }.items() <= dict(trident["coords"].attrs).items()
    stamp = check("stamp/resnet18.a1_in1k/tumour.1.h5", "feats", ("f2", "f4"), 0.5)
    assert dict(stamp.attrs) == {
        "tile_size_um": 48,
        "tile_size_px": 96,
        "unit": "um",
        "feat_type": "tile",
        "extractor": "resnet18.a1_in1k",
    }


def test_half_precision_overflow_is_refused_by_name(cli, tmp_path):
    folder = write_tool("clam", tmp_path / "a", "s", np.diag([1, 1e6]))
    message = cli(
        "convert", folder, "-o", tmp_path / "out", "--layout", "stamp", "--mpp", 0.5, status=1
    ).stderr
    assert "s at 512,0 has features too large" in message and not (tmp_path / "out").exists()


def test_between_stores(caches, slide_cache, tmp_path):
    for at, cache in enumerate([pipeline.open_cache(caches[0]), slide_cache]):
        there = convert(cache.path, tmp_path / f"{at}.h5")
        back = convert(there.path, tmp_path / f"{at}.zarr")
        assert cache.header == there.header == back.header
        assert everything_in(cache) == everything_in(there) == everything_in(back)


def test_npz(cli, tmp_path):
    x, y = blobs([300, 300])
    np.savez(
        tmp_path / "a.npz",
        features=x,
        labels=y.astype(float),
        paths=[f"é{at}" for at in range(600)],
    )
    cache = convert(tmp_path / "a.npz", tmp_path / "a.h5")
    assert (cache.labels[299:301], cache.paths[599]) == (["0", "1"], "é599")
    rows, numbers = next(iter(torch.utils.data.DataLoader(cache, batch_size=600)))
    np.testing.assert_array_equal(rows, x.astype("f4"))
    assert numbers.tolist() == y.tolist()
    for arrays, message in [
        ({"features": x, "labels": y.astype(object)}, "not of Python objects"),
        ({"features": x, "labels": y[1:]}, "labels of shape"),
        ({"x": x}, "named 'features'"),
        ({"features": x * 1e300}, "row1 in"),
    ]:
        np.savez(tmp_path / "bad.npz", **arrays)
        assert (
            message
            in cli("convert", tmp_path / "bad.npz", "-o", tmp_path / "bad.zarr", status=1).stderr
        )
