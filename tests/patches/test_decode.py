import numpy as np
import pytest
from PIL import Image

from pipeline import HistoshiftError
from pipeline.patches.decode import decode
from pipeline.patches.inputs import open_input
from tests.support import save, tissue


def decoded(image, path):
    image.save(path)
    return decode(open_input(path), 0).pixels


@pytest.mark.parametrize(
    ("mode", "suffix"), [("RGBA", "png"), ("CMYK", "tif"), ("P", "png"), ("RGB", "bmp")]
)
def test_the_same_picture_in_any_mode(tmp_path, mode, suffix):
    palette = Image.fromarray(tissue(1, 32)[0]).quantize(64)
    image = palette if mode == "P" else palette.convert("RGB").convert(mode)
    np.testing.assert_array_equal(decoded(image, tmp_path / f"x.{suffix}"), palette.convert("RGB"))


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_sixteen_bits_are_scaled(tmp_path, suffix):
    grey = np.arange(256, dtype=np.uint16).reshape(16, 16)
    pixels = decoded(Image.fromarray(grey * 257), tmp_path / f"x.{suffix}")
    np.testing.assert_array_equal(pixels, np.dstack([grey] * 3))


def test_transparency_is_glass(tmp_path):
    assert (decoded(Image.new("RGBA", (8, 8), (0, 0, 0, 0)), tmp_path / "x.png") == 255).all()


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
def test_a_cut_file_is_a_fault(tmp_path, suffix, kept):
    data = (path := save(tmp_path / f"x.{suffix}", tissue(1)[0])).read_bytes()
    path.write_bytes(data[: int(kept * len(data))])
    assert decode(open_input(path), 0).fault


def test_a_huge_image_is_refused(tmp_path):
    with pytest.raises(HistoshiftError, match="4096 x 4096"):
        decoded(Image.new("1", (5000, 5000)), tmp_path / "x.png")
