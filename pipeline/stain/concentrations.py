"""How much of each of two stains every pixel holds: a non-negative lasso in closed form."""

import torch
from torch import Tensor

PENALTY = 0.01


def solve(density: Tensor, stains: Tensor, penalty: float = PENALTY) -> Tensor:
    """Minimise |x - c1 w1 - c2 w2|^2 / 2 + penalty (c1 + c2) over c >= 0, for each pixel x.

    `density` is B x 3 x pixels and `stains` B x 2 x 3, with unit rows. Returns B x 2 x pixels.

    With b = W x - penalty and g = w1 . w2, the free solution is u1 = (b1 - g b2) / (1 - g^2).
    As b1 = u1 + g u2 and g >= 0, b1 is the smaller of the two exactly when stain 2 drops out. So
    max(min(u, b), 0) covers every case.
    """
    g = (stains[:, :1] * stains[:, 1:]).sum(2, keepdim=True)
    unmixing = (stains - g * stains.flip(1)) / (1 - g * g).clamp(min=1e-6)
    offsets = torch.cat([-penalty / (1 + g), torch.full_like(g, -penalty)], 1).repeat_interleave(
        2, 1
    )
    both, alone = torch.baddbmm(offsets, torch.cat([unmixing, stains], 1), density).chunk(2, 1)
    return torch.minimum(both, alone).relu_()


def percentile(values: Tensor, percent: float) -> Tensor:
    """Return a high percentile of the last axis, as NumPy does, without sorting it all."""
    from_top = (values.shape[-1] - 1) * (1 - percent / 100)
    count = min(int(from_top) + 2, values.shape[-1])
    top = _shortlist(values, count).topk(count, sorted=False).values
    last = top.topk(min(2, count), largest=False).values
    return last[..., -1].lerp(last[..., 0], from_top % 1)


def _shortlist(values: Tensor, count: int, piles: int = 8) -> Tensor:
    """Return a part of `values` that surely holds the largest `count`.

    Dealt into hands, those all lie in the `count` hands with the largest maxima.
    """
    hands = values.shape[-1] // piles
    if hands < 4 * count:
        return values
    dealt = values[..., : hands * piles].unflatten(-1, (piles, hands))
    best = dealt.amax(-2, keepdim=True).topk(count, sorted=False).indices
    kept = dealt.gather(-1, best.expand(*dealt.shape[:-1], count)).flatten(-2)
    return torch.cat([kept, values[..., hands * piles :]], -1)
