import pytest
import torch

from pipeline.learn.losses.gvb import Gvb
from tests.support import assert_adversarial, bce, doubles, entropy, softmax


@pytest.mark.parametrize("bridges", [1, 2], ids=["GVB", "CHATTY"])
def test_longhand(bridges):
    torch.manual_seed(0)
    loss, z = Gvb(3, 8).double().eval(), doubles(bridges, 5, 3)
    p = [[softmax(row) for row in one] for one in z]
    outputs = [
        loss.discriminator(sum(torch.stack(one[i]) for one in p) / bridges) for i in range(5)
    ]
    expected = 0
    for own in p:
        for domain in (range(2), range(2, 5)):
            u = {i: (-entropy(own[i])).exp() for i in domain}
            for i in domain:
                o, e = outputs[i]
                expected += 0.5 * u[i] / sum(u.values()).detach() * bce(o - e, i < 2) / bridges
    ours, gaps = loss(z.softmax(2), 2, 0.3)
    torch.testing.assert_close(gaps, torch.stack(outputs)[:, 1])
    assert_adversarial(ours, expected, 0.3, [z], loss.discriminator[0].weight)
