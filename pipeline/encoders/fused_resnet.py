"""A ResNet rebuilt for inference: BatchNorm folded into each convolution.

oneDNN on x86, and cuDNN on a GPU, also run each ReLU and residual sum inside its convolution.
These are the operators that torch.compile would emit, without its minutes of compiling.
"""

from collections.abc import Callable
from copy import copy
from typing import Any, cast

import torch
from timm.models.resnet import BasicBlock, Bottleneck, ResNet
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

_PLAIN_LAYERS = (
    *(ResNet, BasicBlock, Bottleneck, nn.Sequential, nn.Identity),
    *(nn.Conv2d, nn.BatchNorm2d, nn.ReLU, nn.MaxPool2d),
)


def can_fuse(model: nn.Module) -> bool:
    """Tell a plain ResNet or ResNeXt from the variants with attention, blur or a deep stem."""
    if type(model) is not ResNet or len(list(model.conv1.children())) > 0:
        return False
    body = (layer for name, layer in model.named_modules() if not name.startswith("global_pool"))
    return all(type(layer) in _PLAIN_LAYERS for layer in body)


def has_onednn(device: torch.device, dtype: torch.dtype) -> bool:
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    return torch.backends.cpu.get_cpu_capability().startswith("AVX") and (
        dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    )


class Conv:
    """A convolution with its BatchNorm folded in, in floating point."""

    unit = 1.0  # what 1 in its output is worth

    def __init__(self, folded: Any, device: torch.device, dtype: torch.dtype) -> None:
        self.weight = folded.weight.data.to(device, dtype, memory_format=torch.channels_last)
        self.bias = folded.bias.data.to(device, dtype)
        self.geometry = folded.stride, folded.padding, folded.dilation, folded.groups
        self.onednn = has_onednn(device, dtype)
        nvidia = device.type == "cuda" and bool(torch.version.cuda)
        self.cudnn = nvidia and dtype != torch.float32 and folded.groups == 1

    def accept(self, x: Tensor) -> Tensor:
        """Turn real values into what this takes."""
        return x.to(self.bias.dtype)

    def __call__(self, x: Tensor, *, relu: bool = True, onto: Tensor | None = None) -> Tensor:
        """Convolve, add the shortcut `onto` (which this may overwrite), then apply ReLU."""
        stride, padding, dilation, groups = self.geometry
        if self.cudnn and relu:
            if onto is None:
                return torch.cudnn_convolution_relu(x, self.weight, self.bias, *self.geometry)
            return torch.cudnn_convolution_add_relu(
                x, self.weight, onto, 1, self.bias, *self.geometry
            )
        if not self.onednn:
            x = torch.conv2d(x, self.weight, self.bias, stride, padding, dilation, groups)
            x = x if onto is None else x.add_(onto)
            return x.relu_() if relu else x
        ops, geometry = torch.ops.mkldnn, (padding, stride, dilation, groups)
        if not (weight := self.weight).is_mkldnn:  # the best layout depends on the input's shape
            weight = self.weight = ops._reorder_convolution_weight(weight, *geometry, x.shape)
        operands = (x, weight, self.bias, *geometry)
        after: tuple[object, ...] = ("relu" if relu else "none", [], None)
        if onto is None:
            return cast(Tensor, ops._convolution_pointwise.default(*operands, *after))
        return cast(
            Tensor, ops._convolution_pointwise_.binary(onto, *operands, "add", None, *after)
        )


type MakeConv = Callable[[str, Any], Conv]  # from a layer's name and its folded nn.Conv2d


class Block:
    def __init__(self, name: str, block: nn.Module, make: MakeConv) -> None:
        depth = 3 if isinstance(block, Bottleneck) else 2
        *self.inner, self.last = (
            make(f"{name}.{i}", _fold(getattr(block, f"conv{i}"), getattr(block, f"bn{i}")))
            for i in range(1, depth + 1)
        )
        self.shortcut = None
        if isinstance(block.downsample, nn.Sequential):
            self.shortcut = make(f"{name}.shortcut", _fold(*list(block.downsample)[-2:]))

    def __call__(self, x: Tensor) -> Tensor:
        y = x
        for conv in self.inner:
            y = conv(y)
        return self.last(y, onto=self.shortcut(x, relu=False) if self.shortcut else x)


class FusedResNet:
    def __init__(
        self,
        model: Any,
        stages: tuple[int, ...],
        device: torch.device,
        dtype: torch.dtype,
        make: MakeConv | None = None,
    ) -> None:
        """`make` replaces the convolutions after the stem."""
        make = make or (lambda _, folded: Conv(folded, device, dtype))
        self.stages, self.pool = stages, model.maxpool
        self.stem = Conv(_fold(model.conv1, model.bn1), device, dtype)
        self.layers = [
            [
                Block(f"{stage}.{at}", block, make)
                for at, block in enumerate(getattr(model, f"layer{stage}"))
            ]
            for stage in range(1, max(stages) + 1)
        ]

    def __call__(self, x: Tensor) -> list[Tensor]:
        x = self.layers[0][0].inner[0].accept(self.pool(self.stem(self.stem.accept(x))))
        pooled = []
        for stage, blocks in enumerate(self.layers, 1):
            for block in blocks:
                x = block(x)
            if stage in self.stages:
                pooled.append(x.mean((2, 3), dtype=torch.float32) * blocks[-1].last.unit)
        return pooled


def _fold(conv: Any, norm: Any) -> nn.Conv2d:
    folded: nn.Conv2d = copy(conv)  # fuse_conv_bn_eval would copy the weights, and drop the copy
    weight, bias = fuse_conv_bn_weights(
        conv.weight,
        conv.bias,
        norm.running_mean,
        norm.running_var,
        norm.eps,
        norm.weight,
        norm.bias,
    )
    folded._parameters = {"weight": weight, "bias": bias}
    return folded
