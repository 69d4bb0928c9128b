"""Pooled stages of any timm model, under autocast."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn

LAST_STAGE = 4


def stage_indices(model: Any) -> dict[int, int]:
    """Map stages 1 to 3 to the model's own levels: quarters of a transformer, or of a CNN."""
    if not hasattr(model, "forward_intermediates") or not hasattr(model, "feature_info"):
        return {}
    levels = len(model.feature_info)
    if levels >= 8:  # blocks at one resolution
        return {stage: levels * stage // LAST_STAGE - 1 for stage in range(1, LAST_STAGE)}
    from_end = {stage: levels - 1 - LAST_STAGE + stage for stage in range(1, LAST_STAGE)}
    return {stage: index for stage, index in from_end.items() if index >= 0}


def pooled_stages(
    model: Any, x: Tensor, stages: tuple[int, ...], dtype: torch.dtype
) -> list[Tensor]:
    """Stage 4 is the model's own pooled output, such as a class token. The others are means."""
    indices = [index for stage, index in stage_indices(model).items() if stage in stages]
    with torch.autocast(x.device.type, dtype, enabled=dtype != torch.float32):
        if not indices:
            return [model(x).float()]
        final, maps = model.forward_intermediates(x, indices=indices)
        pooled = [one.mean((2, 3), dtype=torch.float32) for one in maps]
        if LAST_STAGE in stages:
            pooled.append(model.forward_head(final, pre_logits=True).float())
    return pooled


def frozen(
    model: Any, stages: tuple[int, ...], device: torch.device, dtype: torch.dtype
) -> Callable[[Tensor], list[Tensor]]:
    if _pools_only_its_class_token(model):
        model.blocks[-1] = _ClassTokenBlock(model.blocks[-1])
    model.to(device, memory_format=torch.channels_last)
    for layer in model.modules():
        if type(layer) in (nn.Linear, nn.Conv2d):  # autocast would cast these on every call
            layer.to(dtype)
    return partial(pooled_stages, model, stages=stages, dtype=dtype)


def _pools_only_its_class_token(model: Any) -> bool:
    plain = type(model) is VisionTransformer and type(model.blocks[-1]) is Block
    return plain and model.global_pool == "token" and model.attn_pool is None


class _ClassTokenBlock(nn.Module):
    """A ViT's last block, whose MLP skips the tokens that nothing reads."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.block = block

    def forward(self, tokens: Tensor) -> Tensor:
        block = self.block
        token: Tensor = tokens[:, :1] + block.ls1(block.attn(block.norm1(tokens))[:, :1])
        return token.add_(block.ls2(block.mlp(block.norm2(token))))
