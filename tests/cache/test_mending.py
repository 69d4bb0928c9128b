import shutil

import h5py
import pytest

import pipeline
from pipeline.cache import layout
from pipeline.encoders.encoder import Encoder
from tests.support import ENCODER, SMALL, everything_in, flip_byte

ARRAY = "features/view1/stage3"


@pytest.fixture
def encoded(monkeypatch):
    """List how many patches each call of the encoder gets, apart from its probe of one."""
    counts, call = [], Encoder.__call__
    monkeypatch.setattr(layout, "block_rows", lambda *_: 8)
    monkeypatch.setattr(
        Encoder, "__call__", lambda self, x: (x.any() and counts.append(len(x))) or call(self, x)
    )
    return counts


@pytest.mark.parametrize("suffix", ["zarr", "h5"])
def test_verify_names_the_damage_and_extract_redoes_only_that(
    cli, labs, caches, tmp_path, encoded, suffix
):
    output = tmp_path / f"b.{suffix}"
    cli(*(command := ("extract", labs[1], "-o", output, "--like", caches[0])))
    whole = everything_in(pipeline.open_cache(output))
    if suffix == "zarr":
        (output / ARRAY / "c.2.0").unlink()
    else:
        with h5py.File(output) as file:
            start = file[ARRAY].id.get_chunk_info(2).byte_offset
        flip_byte(output, start + 5)
    assert (
        f"{ARRAY} is missing or altered in rows 17 to 24"
        in cli("info", output, "--verify", status=1).stderr
    )
    assert "already exists" in cli(*command, "--views", 2, status=1).stderr
    encoded.clear()
    cli(*command)
    assert sum(encoded) == 8 and everything_in(pipeline.open_cache(output)) == whole
    assert "already exists" in cli(*command, status=1).stderr


def test_a_replaced_image_alone_is_redone(labs, tmp_path, encoded):
    folder = shutil.copytree(labs[1], tmp_path / "b")
    (folder / "stroma/0017.png").write_bytes(b"")
    options = {"config": "paper", "encoder": ENCODER, "settings": SMALL}
    assert pipeline.extract(folder, tmp_path / "b.zarr", **options).readable.sum() == 31
    shutil.copy(labs[1] / "stroma/0017.png", folder / "stroma")
    encoded.clear()
    assert pipeline.extract(folder, tmp_path / "b.zarr", **options).readable.all() and encoded == [
        1
    ]
