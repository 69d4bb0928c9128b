"""Files from strangers run no code, read no other file, and write nothing outside the output."""

import json
import shutil
import zipfile

import h5py
import numpy as np
import pytest

import pipeline
from pipeline.cache.foreign.features import Features, Origin
from pipeline.cache.foreign.to_cache import to_cache
from pipeline.cache.layout import Header
from pipeline.config import load_config
from pipeline.results.run_folder import Run
from pipeline.slides.records import Slide
from tests.support import BRIEF, as_options, blobs, contents, rows_of

NAMES = ["../../escaped", "/tmp/absolute", "..", "a/same", "b/SAME", "=cmd()"]


def test_slide_names_stay_inside_the_output(cli, tmp_path):
    x, y = blobs([12, 12])
    paths, xy = NAMES * 4, np.arange(48).reshape(24, 2) * 10
    order = np.argsort(paths, kind="stable")
    slides = dict.fromkeys(NAMES, Slide(tile=(10, 10), mpp=(1, 1)))
    found = Features(
        Origin.foreign("../up", 16),
        sorted(paths),
        [f"={k}+x" for k in y[order]],
        [""] * 24,
        lambda: iter([x[order]]),
        xy,
        slides,
    )
    to_cache(found, tmp_path, cache := tmp_path / "a.zarr")
    before, home = contents(tmp_path), tmp_path / "x/y/z"
    cli("adapt", cache, cache, "-o", home / "run", *as_options(BRIEF))
    for layout in ("clam", "trident", "stamp"):
        cli("convert", cache, "-o", home / layout, "--layout", layout)
    new = contents(tmp_path).keys() - before.keys()
    assert {file.relative_to(home).parts[0] for file in new} == {"run", "clam", "trident", "stamp"}
    assert len(list(home.glob("run/slides/*.geojson"))) == len(list(home.glob("stamp/*/*.h5"))) == 6
    cells = [
        cell
        for file in new
        if file.suffix == ".csv"
        for row in rows_of(file)
        for cell in row.values()
    ]
    assert "'=cmd()" in cells and not any(cell.startswith("=") for cell in cells)


def test_a_zips_names_stay_inside_the_output(cli, labs, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("../../up.png", "/root.png", "a/../../up.png", "a/fine.png"):
            archive.writestr(name, next(labs[0].rglob("*.png")).read_bytes())
    cli("normalize", tmp_path / "a.zip", "-o", output := tmp_path / "x/y/out")
    assert sorted(tmp_path.rglob("*.png")) == [output / "a/fine.png", output / "root.png"]


def test_a_config_runs_no_code(tmp_path):
    (tmp_path / "a.yaml").write_text(
        f"train:\n  seed: !!python/object/apply:os.mkdir ['{tmp_path}/ran']"
    )
    with pytest.raises(pipeline.HistoshiftError, match=r"train\.seed"):
        load_config(tmp_path / "a.yaml")
    assert not (tmp_path / "ran").exists()


def test_a_cache_unpickles_nothing(caches, tmp_path):
    path = shutil.copytree(caches[0], tmp_path / "a.zarr")
    described = json.loads((path / "status/zarr.json").read_text())
    (path / "status/c.0").write_bytes(f"cos\nmkdir\n(V{tmp_path}/ran\ntR.".encode())
    for name in ("pickle", "numcodecs.pickle"):
        described["codecs"][1:] = [{"name": name, "configuration": {}}]
        (path / "status/zarr.json").write_text(json.dumps(described))
        with pytest.raises(pipeline.HistoshiftError, match="damaged"):
            pipeline.open_cache(path).verify()
    assert not (tmp_path / "ran").exists()


def test_hdf5_links_are_not_followed(caches, tmp_path):
    with h5py.File(path := shutil.copy(caches[1], tmp_path), "r+") as file:
        del file["status"]
        file["status"] = h5py.ExternalLink(caches[1], "status")
    with pytest.raises(pipeline.HistoshiftError, match="status is missing"):
        pipeline.open_cache(path).verify()


def test_a_header_cannot_ask_for_endless_work(caches, tmp_path):
    with h5py.File(path := shutil.copy(caches[1], tmp_path), "r+") as file:
        header = Header.loads(file.attrs["histoshift"], path).model_copy(update={"rows": 10**15})
        file.attrs["histoshift"] = np.bytes_(header.dumps())
    with pytest.raises(pipeline.HistoshiftError, match="damaged"):
        pipeline.open_cache(path).read()


def test_a_run_reads_only_its_own_files(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    record = Run.open(copy).record
    outside = {"../model.safetensors": record.sha256["model.safetensors"]}
    shutil.copy(copy / "model.safetensors", tmp_path)
    (copy / "run.json").write_text(record.model_copy(update={"sha256": outside}).dumps())
    with pytest.raises(pipeline.HistoshiftError, match="is missing"):
        Run.open(copy).verify()
