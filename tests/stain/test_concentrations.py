import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline.stain.concentrations import percentile, solve
from pipeline.stain.optical_density import to_density, to_rgb


@given(st.integers(0, 10_000), st.sampled_from([0.01, 0.1]))
def test_agrees_with_spams(seed, penalty):
    spams = pytest.importorskip("spams")
    rng = np.random.default_rng(seed)
    stains = rng.uniform(0.05, 1, (2, 3))
    stains /= np.linalg.norm(stains, axis=1, keepdims=True)
    density = rng.exponential(0.5, (3, 200))
    expected = spams.lasso(
        np.asfortranarray(density), D=np.asfortranarray(stains.T), mode=2, lambda1=penalty, pos=True
    ).toarray()
    ours = solve(torch.tensor(density)[None], torch.tensor(stains)[None], penalty)[0]
    np.testing.assert_allclose(ours, expected, atol=1e-6)


@given(st.integers(2, 60_000), st.booleans())
def test_percentile_is_numpys(count, ordered):
    values = np.random.default_rng(count).normal(size=(2, 2, count)).round(2)
    values = np.sort(values) if ordered else values
    np.testing.assert_allclose(
        percentile(torch.tensor(values), 99), np.percentile(values, 99, -1), atol=1e-9
    )


def test_density_round_trip():
    levels = torch.arange(1, 256, dtype=torch.uint8)
    assert torch.equal(to_rgb(to_density(levels)), levels)
