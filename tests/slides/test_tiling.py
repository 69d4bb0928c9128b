import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.mosaic import GLASS, write_mosaic
from pipeline.patches.decode import decode
from pipeline.patches.inputs import open_input
from pipeline.slides import reader, tiling, tissue_map
from pipeline.slides.records import Tile
from tests.slide_support import SHAPE, SIDE, drawn, layout, write_slide
from tests.support import load

PENS = [(20, 110, 70), (30, 70, 170), (25, 25, 140), (25, 25, 28), (210, 25, 30), (150, 215, 170)]


def cells(patches):
    return {(y // SIDE, x // SIDE) for x, y in patches.xy.tolist()}


def test_tiles_are_the_patches_and_leave_out_glass_pen_and_unscanned_areas(tmp_path):
    extra = {(0, 2 * at): np.full((SIDE, SIDE, 3), pen, np.uint8) for at, pen in enumerate(PENS)}
    marked = drawn({0: "stroma"})[0].copy()
    marked[30:66] = marked[30:66] * (0.2, 0.9, 0.5)  # a stroke of green over tissue
    slide = write_slide(tmp_path / "a.tif", extra=extra | {(10, 1): marked, (10, 5): None})
    patches, expected = open_input(slide, tile=Tile(side=SIDE)), drawn(layout())
    assert cells(patches) == set(expected)
    for row, (x, y) in enumerate(patches.xy.tolist()):
        np.testing.assert_array_equal(decode(patches, row).pixels, expected[y // SIDE, x // SIDE])
    assert (reader.read_region(slide, (5 * SIDE, 10 * SIDE), (SIDE, SIDE), (8, 8)) != 0).all()
    assert (reader.read_region(slide, (-SIDE, 0), (SIDE, SIDE), (SIDE, SIDE)) == 255).all()


def test_20x_and_40x_give_the_same_tiles(tmp_path):
    doubled = {place: one.repeat(2, 0).repeat(2, 1) for place, one in drawn(layout()).items()}
    slides = (
        write_slide(tmp_path / "20.tif"),
        write_mosaic(tmp_path / "40.tif", doubled, SHAPE, 0.25, (2, 16)),
    )
    low, high = (open_input(one, tile=Tile(side=SIDE, mpp=0.5)) for one in slides)
    np.testing.assert_array_equal(2 * low.xy, high.xy)
    np.testing.assert_array_equal(decode(low, 7).pixels, decode(high, 7).pixels)


@pytest.fixture(scope="module")
def all_tissue(tmp_path_factory):
    pink = np.full((SIDE, SIDE, 3), (220, 150, 200), np.uint8)
    return write_mosaic(
        tmp_path_factory.mktemp("full") / "a.tif",
        dict.fromkeys(np.ndindex(SHAPE), pink),
        SHAPE,
        None,
    )


@given(microns=st.floats(20, 150), mpp=st.floats(0.2, 1))
def test_tiles_cover_tissue_without_gaps_overlaps_or_overhang(all_tissue, microns, mpp):
    slide, xy = tiling.cut(all_tissue, microns, None, mpp)
    side = microns / mpp
    assert slide.tile == (side, side) and len(xy) == (1248 // side) * (1152 // side)
    for axis, length in enumerate(slide.size):
        starts = np.unique(xy[:, axis])
        assert starts[0] == 0 and starts[-1] + side <= length + 0.5
        assert (np.abs(np.diff(starts) - side) < 1.001).all()


def test_tiles_start_at_the_scanned_area(all_tissue, monkeypatch):
    monkeypatch.setattr(reader, "bounds", lambda _: (100, 50, 300, 200))
    slide, xy = tiling.cut(all_tissue, 50, 0.5, None)
    assert slide.bounds == (100, 50)
    assert xy.tolist() == [[x, y] for y in (50, 150) for x in (100, 200, 300)]


def test_every_real_class_is_tissue_and_glass_is_not(crosslab):
    for folder in sorted(crosslab.glob("images/*/*")):
        small = [
            Image.fromarray(load(file)).resize((8, 8), Image.Resampling.BOX)
            for file in sorted(folder.iterdir())[:40]
        ]
        kept = tissue_map.tissue_tiles(np.hstack(small)).mean()
        assert kept < 0.06 if "EMPTY" in folder.name else kept > 0.85, folder


def test_on_the_real_slide_tiles_lie_on_tissue(crosslab):
    import openslide

    path = crosslab.parent / "slides/cmu-1-small-region.svs"
    patches, slide = open_input(path, tile=Tile()), openslide.OpenSlide(path)
    stained = np.array(slide.read_region((0, 0), 0, slide.dimensions).convert("L")) < GLASS - 25
    inside = [stained[y : y + 224, x : x + 224] for x, y in patches.xy]
    assert min(one.mean() for one in inside) > 0.1
    assert sum(one.sum() for one in inside) > 0.9 * stained.sum()
