from pipeline.learn.losses.patch import patch
from tests.support import assert_same_loss, bce, doubles


def test_longhand():
    logits = doubles(3, 2, 4)
    terms = [bce(one, image < 1) for image in range(3) for head in logits[image] for one in head]
    assert_same_loss(patch(logits, 1), sum(terms) / 24, logits)
