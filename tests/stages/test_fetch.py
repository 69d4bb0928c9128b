import shutil
from collections import namedtuple
from pathlib import Path

import pytest

from benchmarks.local_server import serving
from pipeline.classes import classes_in, rename
from pipeline.config import load_config
from pipeline.patches.inputs import open_input

NCT = ["ADI", "BACK", "DEB", "LYM", "MUC", "MUS", "NORM", "STR", "TUM"]


@pytest.fixture
def server(labs, tmp_path):
    data = Path(shutil.make_archive(tmp_path / "made", "zip", labs[1].parent, "b")).read_bytes()
    with serving(data, tmp_path / "catalogue.yaml") as running:
        yield running


@pytest.fixture
def fetch(cli, server, tmp_path):
    return lambda status=0: cli(
        "fetch",
        "tiny",
        "-o",
        tmp_path / "data",
        "--catalogue",
        tmp_path / "catalogue.yaml",
        status=status,
    )


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_download_resumes_and_is_an_input(fetch, server, ranges, labs, tmp_path):
    server.cut, archive = 50_000, tmp_path / "data/tiny.zip"
    assert "stopped at 50,000 of" in fetch(1).stderr and not archive.exists()
    server.cut, server.ranges = None, ranges
    assert "Licence: CC0\nCite: synthetic tissue" in fetch().stdout
    fetch()
    assert server.starts == [0, 50_000 * ranges]
    assert list(archive.parent.iterdir()) == [archive] and archive.read_bytes() == server.data
    assert open_input(archive).labels == open_input(labs[1]).labels


def test_a_wrong_checksum_never_passes_and_replaces_nothing(fetch, server, tmp_path):
    server.data = server.data[::-1]
    assert "wrong checksum" in fetch(1).stderr and not any((tmp_path / "data").iterdir())
    (tmp_path / "data/tiny.zip").write_text("mine")
    assert (
        "checksum is wrong" in fetch(1).stderr
        and (tmp_path / "data/tiny.zip").read_text() == "mine"
    )


def test_too_little_disk(fetch, server, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("usage", "free")(1000))
    assert "GB free" in fetch(1).stderr and not server.starts


def test_the_catalogue(cli):
    assert cli("fetch").stdout.count("CC BY 4.0") == 4
    assert "not been public" in cli("fetch", "CRC-TP", status=1).stderr
    assert "Did you mean 'kather-2016'" in cli("fetch", "kather2016", status=1).stderr


def test_the_class_maps(crosslab):
    def classes(labels, name):
        return classes_in(rename(labels, load_config(settings={"classes.map": name}).classes.map))

    six = ["Benign", "Debris", "Inflammatory", "Muscle", "Stroma", "Tumor"]
    assert classes(NCT, "nct-crc-tp") == classes([*six, "Complex Stroma"], "nct-crc-tp") == six
    kather = classes([one.name for one in (crosslab / "images/kather").iterdir()], "nct-kather2016")
    assert classes(NCT, "nct-kather2016") == kather and len(kather) == 7
