import math

import pytest
import torch

from pipeline.learn.losses.im import im
from tests.support import assert_same_loss, doubles, entropy, softmax


def test_longhand():
    z = doubles(6, 4)
    p = [softmax(row) for row in z]
    mean = [sum(row[k] for row in p) / 6 for k in range(4)]
    assert_same_loss(im(z.softmax(1)), sum(map(entropy, p)) / 6 - entropy(mean), z)


def test_bounds():
    assert im(torch.full((6, 3), 1 / 3)).item() == pytest.approx(0, abs=1e-6)
    assert im(torch.eye(3).repeat(2, 1)).item() == pytest.approx(-math.log(3))


def test_with_a_mix_it_is_entropy_plus_divergence_from_that_mix():
    z, mix = doubles(6, 3), [0.7, 0.2, 0.1]
    p = [softmax(row) for row in z]
    mean = [sum(row[k] for row in p) / 6 for k in range(3)]
    divergence = sum(q * (q / share).log() for q, share in zip(mean, mix, strict=True))
    expected = sum(map(entropy, p)) / 6 + divergence - math.log(3)
    assert_same_loss(im(z.softmax(1), torch.tensor(mix, dtype=z.dtype)), expected, z)
