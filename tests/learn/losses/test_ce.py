import torch

from pipeline.learn.losses.ce import ce
from tests.support import assert_same_loss, doubles, softmax


def test_longhand():
    z, labels = doubles(5, 3), [0, 2, 1, 1, 0]
    expected = sum(-softmax(row)[label].log() for row, label in zip(z, labels, strict=True)) / 5
    assert_same_loss(ce(z, torch.tensor(labels)), expected, z)
