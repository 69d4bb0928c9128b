import torch
from timm.layers import Attention

from pipeline.encoders.tvt import TransferableAttention
from tests.support import doubles, softmax


def test_attention_longhand():
    torch.manual_seed(0)
    inner = Attention(8, num_heads=2, qkv_bias=True)
    ours = TransferableAttention(inner, prefix_tokens=1).double().eval()
    ours.discriminator[-1].weight.data *= 30  # or every patch is as transferable as can be
    ours.strength, x = -1.0, doubles(1, 4, 8)  # reversed by -1, a gradient is plain
    q, k, v = inner.qkv(x[0]).view(4, 3, 2, 4).permute(1, 2, 0, 3)
    rows = []
    for i in range(4):
        heads = []
        for h in range(2):
            attention = softmax([q[h, i] @ k[h, j] / 2 for j in range(4)])
            for j in range(1, 4) if i == 0 else ():
                p = ours.discriminator(k[h, j])[0].sigmoid()
                attention[j] = attention[j] * -(p * p.log2() + (1 - p) * (1 - p).log2())
            heads.append(sum(weight * v[h, j] for j, weight in enumerate(attention)))
        rows.append(inner.proj(torch.cat(heads)))
    got, expected = ours(x)[0], torch.stack(rows)
    torch.testing.assert_close(got, expected, atol=1e-6, rtol=0)
    assert not torch.allclose(got[0], inner(x)[0, 0], atol=1e-3)
    inputs = x, ours.discriminator[0].weight
    gradients = [torch.autograd.grad(one.square().sum(), inputs) for one in (got, expected)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=0)
