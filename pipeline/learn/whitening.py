"""The fixed first layer of a head: it puts features on one scale, and can mute their nuisances."""

import torch
from torch import Tensor, nn

_MOST_ROWS = 16_384  # enough for a mean and a deviation


class Whitening(nn.Module):
    """z = (x - mean) / scale, with the part of z along each column of `basis` scaled by `kept`.

    With `root`, x is first replaced by its signed square root.
    """

    root: Tensor
    mean: Tensor
    scale: Tensor
    basis: Tensor
    kept: Tensor

    def __init__(self, width: int, rank: int = 0) -> None:
        super().__init__()
        self.register_buffer("root", torch.zeros((), dtype=torch.bool))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("basis", torch.zeros(width, rank))
        self.register_buffer("kept", torch.ones(rank))

    def forward(self, x: Tensor) -> Tensor:
        return self.muted((self._rooted(x) - self.mean).div_(self.scale))

    def muted(self, z: Tensor) -> Tensor:
        return z.addmm(z @ self.basis * (self.kept - 1), self.basis.T) if len(self.kept) else z

    def standardise(self, rows: Tensor, *, root: bool = False) -> None:
        """Take the mean and deviation of `rows`. Roots are for the long tails of ReLU outputs."""
        rows = rows[:: -(-len(rows) // _MOST_ROWS)]
        self.root = torch.tensor(root and bool(rows.min() >= 0))
        deviation, self.mean = torch.std_mean(self._rooted(rows), 0, correction=0)
        # A column that barely varies here may vary in the target, and must not swamp the rest.
        self.scale = deviation + 0.1 * deviation.mean()
        self.scale[self.scale == 0] = 1

    def mute(self, residuals: Tensor, rank: int, shrinkage: float) -> None:
        """Whiten by C + shrinkage * mean(diag C) * I, where C is the covariance of `residuals`."""
        typical = residuals.square().mean().clamp(min=1e-12)
        variances, self.basis = principal_axes(residuals, rank)
        self.kept = (shrinkage / (shrinkage + variances / typical)).sqrt()

    def _rooted(self, x: Tensor) -> Tensor:
        if x.is_cpu and not self.root:  # asking a GPU would make it wait
            return x
        roots = x.detach().abs().sqrt_().copysign_(x.detach())
        if x.requires_grad:  # the true slope is infinite at 0, where ReLU leaves many features
            roots = roots + (x - x.detach()) / (2 * roots.abs() + 0.05)
        return roots if x.is_cpu else torch.where(self.root, roots, x)


def principal_axes(rows: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """Return the largest mean squares of `rows` along any axes, and those axes as columns."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        _, lengths, axes = torch.svd_lowrank(rows, min(rank, *rows.shape), niter=2)
    return lengths.square() / len(rows), axes.contiguous()
