import math

import pytest
import torch

from pipeline.learn.losses.cdan import Cdan
from pipeline.learn.reversal import reversal_strength
from tests.support import doubles, entropy, softmax


@pytest.mark.parametrize(("width", "classes"), [(4, 3), (256, 17)])
@pytest.mark.parametrize("weighted", [False, True])
def test_longhand(width, classes, weighted):
    torch.manual_seed(0)
    loss = Cdan(width, classes, 8, weighted).double().eval()
    f, z = doubles(5, width), doubles(5, classes, seed=1)
    terms, weights = [], []
    for i in range(5):
        p = softmax(z[i].detach())
        if width * classes <= 4096:
            h = torch.stack([chance * value for chance in p for value in f[i]])
        else:
            h = (f[i] @ loss.random_features) * (torch.stack(p) @ loss.random_classes) / 32
        is_source = loss.discriminator(h)[0].sigmoid()
        terms.append(-(is_source if i < 2 else 1 - is_source).log())
        weights.append(1 + (-entropy(p)).exp() if weighted else 1)
    expected = sum(w * term for w, term in zip(weights, terms, strict=True)) / sum(weights)

    ours = loss(f, z.softmax(1), 2, 0.3)
    torch.testing.assert_close(ours, expected)
    inputs = f, z, loss.discriminator[0].weight
    got, plain = (
        torch.autograd.grad(one, inputs, materialize_grads=True) for one in (ours, expected)
    )
    torch.testing.assert_close(got[0], -0.3 * plain[0])  # reversed for the network
    assert not got[1].any()
    torch.testing.assert_close(got[2], plain[2])  # and not for the discriminator


def test_reversal_schedule():
    assert [reversal_strength(q) for q in (0, 0.1, 1)] == pytest.approx(
        [0, math.tanh(0.5), math.tanh(5)]
    )
