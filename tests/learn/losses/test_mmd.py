import pytest
import torch

from pipeline.learn.losses.kernel import gaussian_kernels
from pipeline.learn.losses.mmd import mmd
from tests.support import assert_same_loss, doubles, kernels


def test_longhand():
    f = doubles(7, 5)
    g, source, target = kernels(f), range(3), range(3, 7)

    def mean(rows, columns):
        return sum(g[i][j] for i in rows for j in columns) / (len(rows) * len(columns))

    expected = mean(source, source) + mean(target, target) - 2 * mean(source, target)
    assert_same_loss(mmd(gaussian_kernels(f), 3), expected, f)


@pytest.mark.parametrize("distance", [1e-3, 1.0, 1e4])
def test_two_points(distance):
    points = torch.tensor([[5.0, 0], [5, distance]])
    assert mmd(gaussian_kernels(points), 1).item() == pytest.approx(6.186276, abs=1e-5)


def test_equal_batches():
    assert mmd(gaussian_kernels(doubles(4, 3).repeat(2, 1)), 4).item() == pytest.approx(
        0, abs=1e-12
    )
