import pytest
import torch

from pipeline.learn.losses.mcc import mcc
from tests.support import assert_same_loss, doubles, entropy, softmax


@pytest.mark.parametrize("mix", [None, torch.tensor([0.7, 0.3, 0]).double()])
def test_longhand(mix):
    z = doubles(6, 3)
    y = [softmax(row / 2.5) for row in z]
    w = [1 + (-entropy(row).detach()).exp() for row in y]
    w = [6 * one / sum(w) for one in w]
    c = [[sum(w[i] * y[i][j] * y[i][k] for i in range(6)) for k in range(3)] for j in range(3)]
    shares = [1 / 3] * 3 if mix is None else mix
    assert_same_loss(
        mcc(z, 2.5, mix), 1 - sum(shares[j] * c[j][j] / sum(c[j]) for j in range(3)), z
    )


def test_bounds():
    assert mcc(torch.zeros(8, 4), 2.5).item() == pytest.approx(1 - 1 / 4)
    assert mcc(1000 * torch.eye(4).repeat(2, 1), 2.5).item() == pytest.approx(0, abs=1e-6)
