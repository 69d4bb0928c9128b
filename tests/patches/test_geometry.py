import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pipeline.patches.geometry import frame
from tests.support import tissue


def framed(pixels, size, zoom):
    return (
        frame(torch.tensor(pixels).permute(2, 0, 1)[None], size, zoom)[0].permute(1, 2, 0).numpy()
    )


def test_the_central_square_is_resized_as_pillow_does():
    wide = np.hstack(tissue(2, 60))
    for size in (32, 224):
        expected = Image.fromarray(wide[:, 30:90]).resize((size, size), Image.Resampling.BILINEAR)
        np.testing.assert_allclose(framed(wide, size, None), expected, atol=1.01)


def test_a_short_patch_is_mirrored():
    patch = tissue(1, 40)[0]
    np.testing.assert_array_equal(
        framed(patch, 64, 1.0), np.pad(patch, [(12, 12), (12, 12), (0, 0)], "symmetric")
    )


def test_without_a_size_a_patch_keeps_its_own():
    wide = np.hstack(tissue(2, 40))
    np.testing.assert_array_equal(framed(wide, None, None), wide)
    assert framed(wide, None, 2.0).shape == (80, 160, 3)


@given(
    st.integers(1, 300), st.integers(1, 300), st.integers(32, 128), st.none() | st.floats(0.05, 20)
)
def test_any_patch_fills_the_frame(height, width, size, zoom):
    result = framed(np.full((height, width, 3), 77, np.uint8), size, zoom)
    np.testing.assert_allclose(result, np.full((size, size, 3), 77), atol=1e-3)
