from pipeline.learn.losses.distil import distil
from tests.support import assert_same_loss, doubles, softmax


def test_longhand():
    z, teacher = doubles(5, 3), doubles(5, 3, seed=1).detach().softmax(1)
    terms = (
        q * (q / p).log()
        for row, own in zip(teacher, z, strict=True)
        for q, p in zip(row, softmax(own), strict=True)
    )
    assert_same_loss(distil(z, teacher), sum(terms) / 5, z)
