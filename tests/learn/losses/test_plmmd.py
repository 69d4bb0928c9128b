import torch

from pipeline.learn.losses.kernel import gaussian_kernels
from pipeline.learn.losses.plmmd import plmmd
from tests.support import assert_same_loss, doubles, kernels, softmax


def test_longhand():
    # Class 2 is in the source alone and class 3 in the target alone, so S is {0, 1}.
    f, labels = doubles(9, 5), [0, 0, 1, 2]
    z = doubles(5, 4, seed=1) + 6 * torch.eye(4)[[0, 1, 1, 3, 0]]
    g, p = kernels(f), [softmax(row.detach()) for row in z]
    total = 0
    for k in (0, 1):
        v = [(label == k) / labels.count(k) for label in labels]
        v += [-row[k] / sum(other[k] for other in p) for row in p]
        total += sum(v[i] * g[i][j] * v[j] for i in range(9) for j in range(9))
    assert_same_loss(
        plmmd(gaussian_kernels(f), torch.tensor(labels), z.softmax(1)), total / 2, f, z
    )


def test_no_shared_class():
    p = torch.tensor([[0.1, 0.9], [0.0, 1.0]]).double()
    assert plmmd(gaussian_kernels(doubles(4, 3)), torch.tensor([0, 0]), p).item() == 0
