"""Fixtures. All tissue here is synthetic, apart from what `crosslab` gives."""

import os
from functools import partial
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from hypothesis import settings

import pipeline
from pipeline.commands.main import main
from pipeline.patches.synthetic import LAB_A, LAB_B, write_cohort
from pipeline.stages.adapt import adapt
from tests.slide_support import write_slide
from tests.support import BRIEF, ENCODER, SMALL

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _messages_as_in_a_new_process(caplog):
    caplog.set_level("INFO", "histoshift")


@pytest.fixture(autouse=True)
def _threads_as_before():
    """SPAMS gives OpenMP every core, for good. Beside other test processes, that is very slow."""
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def steady_staintools(monkeypatch):
    """StainTools fits for one second, so on a busy machine it stops short. Count its steps."""
    import spams

    monkeypatch.setattr(spams, "trainDL", partial(spams.trainDL, iter=3000, numThreads=1))


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(scope="session")
def crosslab():
    if "HISTOSHIFT_SHARED" not in os.environ:
        pytest.skip("set HISTOSHIFT_SHARED to a folder that holds crosslab/")
    return Path(os.environ["HISTOSHIFT_SHARED"], "crosslab")


@pytest.fixture(scope="session")
def labs(tmp_path_factory):
    """Two folders of four classes, with 12 and 8 patches in each. Do not change them."""
    folder = tmp_path_factory.mktemp("labs")
    write_cohort(folder / "a", LAB_A, 12, seed=1, size=96)
    write_cohort(folder / "b", LAB_B, 8, seed=2, size=96)
    return folder / "a", folder / "b"


@pytest.fixture(scope="session")
def caches(labs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("caches")
    source = pipeline.extract(labs[0], folder / "a.zarr", encoder=ENCODER, settings=SMALL)
    return source.path, pipeline.extract(labs[1], folder / "b.h5", like=source).path


@pytest.fixture(scope="session")
def run(caches, tmp_path_factory):
    return adapt(*caches, tmp_path_factory.mktemp("runs") / "run", settings=BRIEF)[0].path


@pytest.fixture(scope="session")
def slide_cache(caches, tmp_path_factory):
    """The cache of a folder of two slides: `mixed` has every class, and `tumour.1` only that."""
    folder = tmp_path_factory.mktemp("slides")
    write_slide(folder / "in/mixed.tif")
    write_slide(folder / "in/tumour.1.tif", ["tumour"] * 4, seed=1)
    return pipeline.extract(folder / "in", folder / "slides.zarr", like=caches[0])


@pytest.fixture(scope="session")
def slide_run(caches, slide_cache, tmp_path_factory):
    return adapt(
        caches[0], slide_cache.path, tmp_path_factory.mktemp("runs") / "run", settings=BRIEF
    )[0].path


@pytest.fixture
def cli():
    """Run a command. Anything that would reach the user as a traceback fails the test."""

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, [str(one) for one in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
