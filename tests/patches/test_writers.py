"""One picture, in the ways that scanners, ImageJ, QuPath and OpenCV save it."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from pipeline.patches.decode import decode
from pipeline.patches.inputs import open_input
from tests.support import tissue

RGB = tissue(1, 64)[0][:48]
PLANES, DEEP = np.moveaxis(RGB, 2, 0), RGB.astype(np.uint16) * 257
OPAQUE = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **options)


def png(pixels):
    return lambda path: path.write_bytes(imagecodecs.png_encode(pixels))


def turned(path):
    notes = Image.Exif()
    notes[274] = 6
    Image.fromarray(np.rot90(RGB)).save(path, exif=notes)


def read(path):
    return decode(open_input(path), 0)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("lzw.TIF", tiff(RGB, compression="lzw", predictor=True)),
        ("tiled.tiff", tiff(RGB, tile=(32, 32), compression="zlib")),
        ("big.tif", tiff(RGB, bigtiff=True)),
        ("big-endian.tif", tiff(RGB, byteorder=">")),
        ("planar.tif", tiff(PLANES, photometric="rgb", planarconfig="separate")),
        ("alpha.tif", tiff(OPAQUE, photometric="rgb", extrasamples=["unassalpha"])),
        ("deep.tif", tiff(DEEP)),
        ("deep-big-endian.tif", tiff(DEEP, byteorder=">")),
        ("deep-lzw.tif", tiff(DEEP, compression="lzw")),
        (
            "deep-planar.tif",
            tiff(PLANES.astype("u2") * 257, photometric="rgb", planarconfig="separate"),
        ),
        ("imagej.tif", tiff(RGB, imagej=True)),
        ("composite.tif", tiff(PLANES, imagej=True, metadata={"axes": "CYX", "mode": "composite"})),
        (
            "deep-composite.tif",
            tiff(PLANES.astype("u2") * 257, imagej=True, metadata={"axes": "CYX"}),
        ),
        ("qupath.ome.tif", tiff(RGB, ome=True)),
        (
            "channels.ome.tif",
            tiff(PLANES, ome=True, photometric="minisblack", metadata={"axes": "CYX"}),
        ),
        ("deep.png", png(DEEP)),
        ("alpha.PNG", png(OPAQUE)),
        ("really-a-png.jpg", png(RGB)),
        ("turned.png", turned),
        ("lossless.webp", lambda path: Image.fromarray(RGB).save(path, lossless=True)),
    ],
    ids=lambda one: one if isinstance(one, str) else "",
)
def test_the_same_picture(tmp_path, name, write):
    write(tmp_path / name)
    patch = read(tmp_path / name)
    assert patch.fault is None
    np.testing.assert_array_equal(patch.pixels, RGB)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        (
            "progressive.jpeg",
            lambda path: Image.fromarray(RGB).save(
                path, quality=98, subsampling=0, progressive=True
            ),
        ),
        ("cmyk.jpg", lambda path: Image.fromarray(RGB).convert("CMYK").save(path, quality=98)),
        (
            "ycbcr.tif",
            tiff(RGB, compression="jpeg", compressionargs={"level": 98}, subsampling=(1, 1)),
        ),
    ],
    ids=lambda one: one if isinstance(one, str) else "",
)
def test_nearly_the_same_picture(tmp_path, name, write):
    write(tmp_path / name)
    assert np.abs(read(tmp_path / name).pixels - RGB.astype(float)).mean() < 2


@pytest.mark.parametrize("scale", [1, 257])
def test_grey_in_which_zero_is_white(tmp_path, scale):
    inverse = (255 - RGB[..., 1]) * np.array(scale, np.min_scalar_type(scale))
    tifffile.imwrite(tmp_path / "a.tif", inverse, photometric="miniswhite")
    np.testing.assert_array_equal(read(tmp_path / "a.tif").pixels, RGB[..., [1, 1, 1]])


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (tiff(PLANES, imagej=True, metadata={"axes": "ZYX"}), "stack of grey pages"),
        (tiff(RGB[..., 0] / np.float32(255)), "32-bit"),
        (tiff((RGB[..., 0] // 2).astype(np.int8)), "signed"),
        (tiff(RGB[..., 0].astype(np.int16) * 128), "signed"),
        (tiff(RGB.astype(np.uint16) * 16), "12 bits"),
        (tiff(RGB[..., 0].astype(np.uint16)), "12 bits"),
    ],
)
def test_an_ambiguous_file_names_its_cause(tmp_path, write, cause):
    write(tmp_path / "a.tif")
    assert cause in read(tmp_path / "a.tif").fault
