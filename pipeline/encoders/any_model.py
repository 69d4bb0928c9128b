"""Pooled stages of any timm model, under autocast."""

from typing import Any

import torch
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


class AnyModel:
    """Stage 4 is the model's own pooled output, such as a class token. The others are means."""

    def __init__(
        self, model: Any, stages: tuple[int, ...], device: torch.device, dtype: torch.dtype
    ) -> None:
        self.indices = [index for stage, index in stage_indices(model).items() if stage in stages]
        self.last, self.device, self.dtype = LAST_STAGE in stages, device, dtype
        self.model = model.to(device, memory_format=torch.channels_last)
        for layer in model.modules():
            if type(layer) in (nn.Linear, nn.Conv2d):  # autocast would cast these on every call
                layer.to(dtype)

    def __call__(self, x: Tensor) -> list[Tensor]:
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            if not self.indices:
                return [self.model(x).float()]
            final, maps = self.model.forward_intermediates(x, indices=self.indices)
            pooled = [one.mean((2, 3), dtype=torch.float32) for one in maps]
            if self.last:
                pooled.append(self.model.forward_head(final, pre_logits=True).float())
        return pooled
