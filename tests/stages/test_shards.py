import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import pipeline
from pipeline.runtime.outputs import sole_writer
from tests.support import ENCODER, SMALL, everything_in


@pytest.mark.parametrize(("suffix", "numbers"), [("zarr", (2, 0, 1)), ("h5", (3, 1, 2))])
def test_shards_join_into_what_one_process_writes(cli, labs, caches, tmp_path, suffix, numbers):
    output = tmp_path / f"b.{suffix}"
    command = "extract", labs[1], "-o", output, "--like", caches[0], "--shard"
    for number in numbers[:2]:
        assert "appears when all are" in cli(*command, f"{number}/3").stdout
    assert f"lacks shard {numbers[2]} of 3" in cli("info", output, status=1).stderr
    cli(*command, f"{numbers[2]}/3")
    cli(*command, f"{numbers[0]}/3")  # a job that is queued again does no harm
    assert everything_in(pipeline.open_cache(output)) == everything_in(
        pipeline.open_cache(caches[1])
    )
    assert list(tmp_path.iterdir()) == [output]


def test_shards_at_once(labs, caches, tmp_path):
    def work(number):
        return pipeline.extract(labs[1], tmp_path / "b.zarr", like=caches[0], shard=f"{number}/4")

    with ThreadPoolExecutor(4) as pool:
        assert any(cache is not None for cache in list(pool.map(work, range(4))))
    assert everything_in(pipeline.open_cache(tmp_path / "b.zarr")) == everything_in(
        pipeline.open_cache(caches[1])
    )


def test_a_different_shard_is_refused_and_the_work_is_kept(cli, labs, caches, tmp_path):
    folder, output = shutil.copytree(labs[1], tmp_path / "b"), tmp_path / "b.zarr"
    options = {"encoder": ENCODER, "views": 1, "settings": SMALL}
    pipeline.extract(folder, output, shard="1/2", **options)
    with pytest.raises(pipeline.HistoshiftError, match=r"spec\.size 96, not 64"):
        pipeline.extract(
            folder, output, shard="2/2", **options | {"settings": {"encoder.size": 64}}
        )
    command = "extract", folder, "-o", output, "--like", caches[0]
    with sole_writer(output, name="shard-2-of-2"):
        assert "Shards are still writing" in cli(*command, status=1).stderr
    for shard in ("3/2", "1", "1/0"):
        assert "takes I/N" in cli(*command, "--shard", shard, status=1).stderr
    assert "16 of 32 patches are done" in cli(*command).stderr
