import numpy as np
import torch
from scipy.ndimage import gaussian_filter

import pipeline
from pipeline.config import load_config
from pipeline.stain import methods
from pipeline.stain.optical_density import to_rgb
from pipeline.stain.views import _blur, vary, view_zoom
from tests.support import ENCODER, SMALL, tissue

IMAGES = torch.tensor(tissue(3, 48)).permute(0, 3, 1, 2).float()
VIEWS = load_config().views


def test_a_view_depends_on_the_patchs_own_seed_alone():
    together = vary(IMAGES, [[1], [2], [3]], 5, VIEWS)
    np.testing.assert_allclose(together[1:2], vary(IMAGES[1:2], [[2]], 5, VIEWS), atol=1e-3)
    assert (together[1] - vary(IMAGES[1:2], [[9]], 5, VIEWS)).abs().mean() > 3


def test_a_rounding_in_the_stains_leaves_the_views_as_they_are(labs, tmp_path, monkeypatch):
    """Another device rounds some pixels the other way."""
    options = {"encoder": ENCODER, "settings": SMALL, "precision": "fp32"}
    images = labs[1] / "tumour"
    exact = pipeline.extract(images, tmp_path / "a.zarr", **options).read(views=8)
    monkeypatch.setattr(methods, "to_rgb", lambda density: to_rgb(density + 1e-5))
    other = pipeline.extract(images, tmp_path / "b.zarr", **options).read(views=8)
    assert 0 < np.linalg.norm(other - exact) < 0.01 * np.linalg.norm(exact)


def test_blur_is_scipys():
    expected = gaussian_filter(IMAGES[:1].numpy(), 1.5, mode="nearest", radius=4, axes=(2, 3))
    np.testing.assert_allclose(_blur(IMAGES[:1], torch.tensor([1.5]), 4), expected, atol=1e-3)


def test_zooms_span_their_range():
    zooms = [view_zoom(view, VIEWS) for view in range(8)]
    assert zooms[0] == 1
    assert 0.5 <= min(zooms) < 0.6 < 1.8 < max(zooms) <= 2
