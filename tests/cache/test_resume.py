import errno
import logging
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

import pipeline
from pipeline import HistoshiftError
from pipeline.cache.writer import CacheWriter
from pipeline.cache.zarr_store import ZarrStore
from tests.support import CHECKOUT, ENCODER, save, tissue

OPTIONS = {"encoder": ENCODER, "config": "paper", "settings": {"encoder.size": 32}}


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Enough patches for three blocks."""
    folder = tmp_path_factory.mktemp("many")
    for row, pixels in enumerate(tissue(520, 32)):
        save(folder / f"{row % 2}/é{row:03}.png", pixels)
    return folder


@pytest.fixture(scope="module")
def whole(many, tmp_path_factory):
    return pipeline.extract(many, tmp_path_factory.mktemp("whole") / "a.zarr", **OPTIONS)


def assert_as_if_unbroken(cache, whole):
    np.testing.assert_array_equal(cache.read([1, 2, 3, 4]), whole.read([1, 2, 3, 4]))
    assert (cache.paths, cache.labels, cache.header) == (whole.paths, whole.labels, whole.header)
    assert list(cache.path.parent.iterdir()) == [cache.path]


def fill_the_disk(images, output, at_row):
    write = ZarrStore.write

    def failing(self, name, start, values):
        if start == at_row and name.endswith("stage3"):
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, name, start, values)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(ZarrStore, "write", failing)
        pipeline.extract(images, output, **OPTIONS)


@pytest.mark.parametrize("name", ["a.zarr", "a.h5"])
def test_after_a_full_disk(many, whole, tmp_path, name, caplog):
    fill_the_disk(many, tmp_path / name, 256)
    for path in (tmp_path / name, tmp_path / f"{name}.partial"):
        with pytest.raises(HistoshiftError, match="unfinished"):
            pipeline.open_cache(path)
    with pytest.raises(HistoshiftError, match=r"begun with spec\.size 32, not 48"):
        pipeline.extract(many, tmp_path / name, **OPTIONS | {"settings": {"encoder.size": 48}})
    with caplog.at_level(logging.INFO, "histoshift"):
        cache = pipeline.extract(many, tmp_path / name, **OPTIONS)
    assert "256 of 520 patches are done" in caplog.text
    assert_as_if_unbroken(cache, whole)


def test_changed_images_and_damaged_blocks_are_redone(many, tmp_path, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("changed")
    images = shutil.copytree(many, elsewhere / "images")
    fill_the_disk(images, tmp_path / "a.zarr", 512)
    save(images / "0/é000.png", tissue(1, 32, seed=9)[0])
    (tmp_path / "a.zarr.partial/features/view1/stage2/c.1.0").write_bytes(b"")
    assert_as_if_unbroken(
        pipeline.extract(images, tmp_path / "a.zarr", **OPTIONS),
        pipeline.extract(images, elsewhere / "a.zarr", **OPTIONS),
    )


def test_after_a_kill_while_hdf5_is_written(many, whole, tmp_path):
    script = f"""
import os, signal, pipeline
from pipeline.cache.hdf5_store import Hdf5Store
Hdf5Store.write_header = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
pipeline.extract({str(many)!r}, {str(tmp_path / "a.h5")!r}, **{OPTIONS})
"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=CHECKOUT).returncode == -signal.SIGKILL
    )
    assert not (tmp_path / "a.h5").exists()
    assert_as_if_unbroken(pipeline.extract(many, tmp_path / "a.h5", **OPTIONS), whole)


def test_a_newer_releases_draft_is_refused_and_kept(many, tmp_path):
    fill_the_disk(many, tmp_path / "a.zarr", 256)
    header = tmp_path / "a.zarr.partial/zarr.json"
    header.write_text(newer := header.read_text().replace(r"version\": 1", r"version\": 99"))
    with pytest.raises(HistoshiftError, match="format version 99"):
        pipeline.extract(many, tmp_path / "a.zarr", **OPTIONS)
    assert header.read_text() == newer


def test_a_second_writer_is_refused(many, tmp_path, monkeypatch):
    def meddle(self, block):
        pipeline.extract(many, tmp_path / "a.zarr", **OPTIONS)

    monkeypatch.setattr(CacheWriter, "write", meddle)
    with pytest.raises(HistoshiftError, match="Another process is writing"):
        pipeline.extract(many, tmp_path / "a.zarr", **OPTIONS)
