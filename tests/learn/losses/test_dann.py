import torch

from pipeline.learn.losses.dann import Dann
from tests.support import assert_adversarial, bce, doubles


def test_longhand():
    torch.manual_seed(0)
    loss, f = Dann(4, 8).double().eval(), doubles(5, 4)
    expected = sum(bce(loss.discriminator(f[i])[0], i < 2) for i in range(5)) / 5
    assert_adversarial(loss(f, 2, 0.3), expected, 0.3, [f], loss.discriminator[0].weight)
