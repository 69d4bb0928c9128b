from pipeline.learn.losses.bridge import bridge
from tests.support import assert_same_loss, doubles


def test_longhand():
    b = doubles(5, 3)
    assert_same_loss(bridge(b), sum(one if one > 0 else -one for row in b for one in row) / 15, b)
