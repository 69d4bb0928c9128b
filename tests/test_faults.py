"""A quick sample of the crash and damage trials, which run in full from benchmarks/."""

import pytest

from benchmarks import crashes, damage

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
