"""A quick sample of the crash and damage trials, which run in full from benchmarks/."""

import subprocess
import sys

import pytest

from benchmarks import crashes, damage
from tests.support import CHECKOUT

JOBS = [
    "normalize",
    "extract, Zarr",
    "extract, HDF5",
    "extract, a shard",
    "extract, slides",
    "adapt",
    "adapt, end to end",
    "convert",
    "convert, to CLAM",
    "fetch",
]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    with crashes.jobs(tmp_path_factory.mktemp("inputs")) as found:
        assert list(found) == JOBS
        yield found


@pytest.mark.parametrize("name", JOBS)
def test_crashes(jobs, name, tmp_path):
    wanted = {"kill": 1, ("full", "interrupt")[JOBS.index(name) % 4 == 3]: 1}
    assert list(crashes.trials(jobs[name], tmp_path / "out", wanted, seed=1)) == [
        (kind, "") for kind in wanted
    ]


def test_damage(tmp_path):
    for path in damage.stored_things(tmp_path):
        verdicts = dict(damage.trials(path, 16, seed=1))
        assert "refused" in verdicts.values()
        assert {what: one for what, one in verdicts.items() if one not in damage.VERDICTS} == {}


def test_hdf5_fails_plainly_wherever_the_disk_fills(tmp_path):
    script = f"""
import resource
from pathlib import Path
from pipeline.stages.convert import convert
for layout, name in ((None, "a.h5"), ("trident", "a")):
    for size in range(100, 1 << 20, 1500):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
        try:
            convert({str(CHECKOUT / "tests/fixtures/v1/slides.h5")!r}, name, layout=layout)
        except OSError:
            assert not Path(name).exists()
        else:
            print(size)
            break
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stderr, done.returncode) == ("", 0)
    assert [int(size) > 5000 for size in done.stdout.split()] == [True, True]
