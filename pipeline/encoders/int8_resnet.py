"""A ResNet in 8-bit integers, through oneDNN.

Weights have a scale for each output channel, and activations one for each layer. All scales come
from fixed generated tissue, so a patch's features owe nothing to its batch or its cohort.
"""

from collections.abc import Mapping
from typing import Any, cast

import torch
from torch import Tensor

from pipeline.encoders.fused_resnet import Conv, FusedResNet

type Ranges = Mapping[str, Tensor]  # for each convolution, what `_Measuring` saw
CPU = torch.device("cpu")
ALL_STAGES = (1, 2, 3, 4)
SIGNED_ZERO = 128  # a shortcut's output has no ReLU, so it is stored around this


def measure(model: Any, calibration: Tensor, probes: Tensor) -> tuple[Ranges, list[Tensor]]:
    """Run in float32. Return the ranges on `calibration`, and the pooled stages of `probes`."""
    ranges: dict[str, Tensor] = {}
    network = FusedResNet(
        model, ALL_STAGES, CPU, torch.float32, lambda name, one: _Measuring(one, name, ranges)
    )
    network(calibration)
    return ranges, network(probes)


def quantise(model: Any, stages: tuple[int, ...], ranges: Ranges, stem: torch.dtype) -> FusedResNet:
    """The stem stays in floating point: it is 1% of the work, and its input has a sign."""
    return FusedResNet(model, stages, CPU, stem, lambda name, one: _Int8Conv(one, ranges[name]))


class _Measuring(Conv):
    """Records, on its first call: the largest input; the shortcut's lowest and largest; the
    output's; then the mean of each input channel."""

    def __init__(self, folded: Any, name: str, ranges: dict[str, Tensor]) -> None:
        super().__init__(folded, CPU, torch.float32)
        self.name, self.ranges = name, ranges

    def __call__(self, x: Tensor, *, relu: bool = True, onto: Tensor | None = None) -> Tensor:
        if self.name in self.ranges:
            return super().__call__(x, relu=relu, onto=onto)
        before = torch.stack([x.max(), *(x if onto is None else onto).aminmax()])
        means = x.mean((0, 2, 3), dtype=torch.float64).float()
        y = super().__call__(x, relu=relu, onto=onto)
        self.ranges[self.name] = torch.cat([before, torch.stack(y.aminmax()), means])
        return y


class _Int8Conv(Conv):
    def __init__(self, folded: Any, seen: Tensor) -> None:
        largest, *ends = seen[:5].tolist()
        self.input_unit = _code(0, largest)[0]
        self.shortcut, (self.unit, self.zero) = _code(*ends[:2]), _code(*ends[2:])
        self.geometry = folded.stride, folded.padding, folded.dilation, folded.groups

        weight = folded.weight.data
        self.scales = weight.abs().amax((1, 2, 3)).clamp(min=1e-20) / 127
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        exact = weight / self.scales[:, None, None, None]
        rounded = exact.round()
        self.weight = rounded.to(torch.int8)
        # Rounding the weights shifts each output's mean. The bias takes that back.
        shifts = (rounded.sub_(exact).sum((2, 3)) * seen[5:]).sum(1)
        self.bias = folded.bias.data - self.scales * shifts

    def accept(self, x: Tensor) -> Tensor:
        return x.float().div_(self.input_unit).round_().clamp_(max=255).to(torch.uint8)

    def __call__(self, x: Tensor, *, relu: bool = True, onto: Tensor | None = None) -> Tensor:
        ops, coded = torch.ops.onednn, (self.input_unit, 0)
        if not (weight := self.weight).is_mkldnn:
            weight = ops.qconv_prepack(weight, self.scales, *coded, *self.geometry, x.shape)
            self.weight = weight
        operands = (x, *coded, weight, self.scales, self.zeros)
        rest = (self.bias, *self.geometry, self.unit, self.zero, None)
        after: tuple[object, ...] = ("relu" if relu else "none", [], "")
        if onto is None:
            return cast(Tensor, ops.qconv_pointwise.default(*operands, *rest, *after))
        summed = (*self.shortcut, "sum", 1.0)
        return cast(Tensor, ops.qconv2d_pointwise.binary(*operands, onto, *rest, *summed, *after))


def _code(lowest: float, largest: float) -> tuple[float, int]:
    """Return the unit and the zero by which a byte spans these values."""
    if lowest < 0:
        return max(-lowest, largest) / 127, SIGNED_ZERO
    return largest / 255 or 1.0, 0
