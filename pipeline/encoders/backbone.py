"""An encoder that trains: mixed precision, channels-last, and optional activation checkpointing."""

from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from pipeline.config import Config
from pipeline.encoders import tvt
from pipeline.encoders.any_model import pooled_stages
from pipeline.encoders.loading import load_model, preprocessing
from pipeline.learn.reversal import Strength
from pipeline.runtime.device import DTYPES, choose_precision
from pipeline.spec import FeatureSpec
from pipeline.tables import rows_by_value


class Backbone(nn.Module):
    def __init__(self, spec: FeatureSpec, config: Config, device: torch.device) -> None:
        super().__init__()
        model: Any = load_model(spec.encoder, config.encoder.weights, spec.size)
        if config.losses.patch:
            tvt.attach(model)
        self.preprocessing = preprocessing(spec.encoder, model).to(device)
        self.model = model.requires_grad_().to(device, memory_format=torch.channels_last)
        self.stages = spec.among(config.network.stages)
        self.precision = choose_precision(config.encoder.precision, device)
        # Patches of several sizes pass one size at a time, and so share no batch statistics.
        self.frozen_norms = config.fine_tune.freeze_batch_norm or spec.size is None

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.modules():
            if self.frozen_norms and isinstance(layer, nn.modules.batchnorm._BatchNorm):
                layer.eval()
        return self

    def save_memory(self) -> bool:
        """Turn on activation checkpointing. Tell whether this architecture has it."""
        try:
            self.model.set_grad_checkpointing()
        except (AttributeError, AssertionError):  # timm's two ways to say no
            return False
        return True

    def forward(
        self, images: Sequence[Tensor], strength: Strength = 0
    ) -> tuple[Tensor, Tensor | None]:
        """Return the N x D features of 3 x H x W images, and TVT's patch logits if it has them."""
        by_shape = rows_by_value(image.shape for image in images).values()
        if attention := tvt.attention_of(self.model):
            attention.strength = strength
        parts = []
        for rows in by_shape:
            x = self.preprocessing(torch.stack([images[row] for row in rows]))
            pooled = pooled_stages(self.model, x, self.stages, DTYPES[self.precision])
            parts.append(torch.cat(pooled, 1))
        joined = torch.cat(parts)
        if len(parts) > 1:
            joined = joined[torch.tensor([row for rows in by_shape for row in rows]).argsort()]
        return joined, attention.logits if attention and self.training else None
