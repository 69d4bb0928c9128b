import pytest

from pipeline.learn.losses.transport import transport
from tests.support import assert_same_loss, doubles


@pytest.mark.parametrize(("rows", "factor"), [(32, 1), (5, 992 / 20)])
def test_longhand(rows, factor):
    t1, t2 = doubles(rows, 3), doubles(rows, 3, seed=1)
    total = sum(t1[i] @ t2[j] + t2[i] @ t1[j] for i in range(rows) for j in range(rows) if i != j)
    assert_same_loss(transport(t1, t2), factor * total.abs(), t1, t2)
