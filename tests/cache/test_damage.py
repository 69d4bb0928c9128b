import json
import shutil

import h5py
import numpy as np
import pytest
import zarr

from pipeline import HistoshiftError, open_cache

ARRAY = "features/view1/stage4"


def copy(cache, folder):
    (shutil.copytree if cache.is_dir() else shutil.copy)(cache, folder / cache.name)
    return folder / cache.name


def test_other_programs_read_the_documented_layout(caches):
    for path, root in zip(
        caches, (zarr.open_group(caches[0], mode="r"), h5py.File(caches[1])), strict=True
    ):
        cache = open_cache(path)
        np.testing.assert_array_equal(root[ARRAY][:], cache.read([4])[:, 0])
        assert root["paths"][:].astype("T").tolist() == cache.paths
        assert json.loads(root.attrs["histoshift"])["version"] == 1


@pytest.mark.parametrize(
    "chunk", [f"{ARRAY}/c.0.0", "labels/c.0", "checksums/c.0.0", f"{ARRAY}/zarr.json"]
)
@pytest.mark.parametrize("harm", ["delete", "cut", "flip", "zero"])
def test_a_harmed_zarr_file(caches, tmp_path, chunk, harm):
    file = (path := copy(caches[0], tmp_path)) / chunk
    data = file.read_bytes()
    file.unlink()
    if harm != "delete":
        flipped = bytes([data[0] ^ 1]) + data[1:]
        file.write_bytes({"cut": data[:-5], "flip": flipped, "zero": bytes(len(data))}[harm])
    with pytest.raises(HistoshiftError, match="damaged"):
        open_cache(path).verify()


def test_a_zeroed_hdf5_chunk(caches, tmp_path):
    with h5py.File(path := copy(caches[1], tmp_path)) as file:
        chunk = file[ARRAY].id.get_chunk_info(0)
    with path.open("r+b") as file:
        file.seek(chunk.byte_offset)
        file.write(bytes(chunk.size))  # HDF5's own checksum passes this
    with pytest.raises(HistoshiftError, match=f"damaged: {ARRAY} .* rows 1 to 32"):
        _ = open_cache(path).features


def test_half_an_hdf5_file(caches, tmp_path):
    data = caches[1].read_bytes()
    (tmp_path / "half.h5").write_bytes(data[: len(data) // 2])
    with pytest.raises(HistoshiftError, match="damaged"):
        open_cache(tmp_path / "half.h5")


@pytest.mark.parametrize(
    ("change", "message"), [({"rows": 31}, "damaged"), ({"version": 2}, "version 2.*Upgrade")]
)
def test_a_changed_header(caches, tmp_path, change, message):
    with h5py.File(path := copy(caches[1], tmp_path), "r+") as file:
        file.attrs["histoshift"] = json.dumps(json.loads(file.attrs["histoshift"]) | change)
    with pytest.raises(HistoshiftError, match=message):
        open_cache(path)


def test_another_programs_file(tmp_path):
    with h5py.File(tmp_path / "other.h5", "w") as file:
        file["features"] = np.ones((3, 4))
    with pytest.raises(HistoshiftError, match="not a histoshift cache"):
        open_cache(tmp_path / "other.h5")
