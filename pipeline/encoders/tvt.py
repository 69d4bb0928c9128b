"""TVT's change to a ViT (Yang et al. 2023). Prediction uses it, so it is part of the encoder."""

import math
from typing import Any

import torch
from timm.layers import Attention
from timm.models import VisionTransformer
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention, softplus

from pipeline.errors import HistoshiftError
from pipeline.learn.discriminator import discriminator
from pipeline.learn.reversal import Strength, reverse_gradient

HIDDEN = 64
_OWN_KEY = ".attn.discriminator."


class TransferableAttention(nn.Module):
    """timm's attention, in which the class token's attention to a patch is multiplied by the
    entropy, in bits, of sigmoid(D(R(key))). Nothing is renormalised.

    Set `strength` before a training step, and read `logits` after it.
    """

    def __init__(self, attention: Any, prefix_tokens: int) -> None:
        super().__init__()
        self.inner, self.prefix_tokens = attention, prefix_tokens
        self.discriminator = discriminator(attention.head_dim, HIDDEN)
        self.strength: Strength = 0.0
        self.logits: Tensor | None = None

    def forward(self, x: Tensor, attn_mask: None = None, is_causal: bool = False) -> Tensor:
        inner, (images, tokens, _) = self.inner, x.shape
        q, k, v = inner.qkv(x).view(images, tokens, 3, inner.num_heads, -1).permute(2, 0, 3, 1, 4)
        q, k = inner.q_norm(q), inner.k_norm(k)
        keys = reverse_gradient(k[:, :, self.prefix_tokens :], self.strength)
        logits = self.discriminator(keys)[..., 0].float()
        if self.training:
            self.logits = logits
        bits = (softplus(logits) - logits * logits.sigmoid()) / math.log(2)
        weights = torch.cat(
            [torch.ones_like(bits[..., :1].expand(-1, -1, self.prefix_tokens)), bits], 2
        )
        attention = (q[:, :, :1] @ k.mT * inner.scale).float().softmax(-1) * weights[:, :, None]
        rest = scaled_dot_product_attention(q[:, :, 1:], k, v)
        mixed = torch.cat([attention.to(v.dtype) @ v, rest], 2).transpose(1, 2).flatten(2)
        result: Tensor = inner.proj(inner.norm(mixed))
        return result


def attention_of(model: nn.Module) -> TransferableAttention | None:
    return next((one for one in model.modules() if isinstance(one, TransferableAttention)), None)


def attach(model: Any) -> TransferableAttention:
    """Give the last block of a ViT this attention, unless it has it."""
    if found := attention_of(model):
        return found
    block: Any = model.blocks[-1] if type(model) is VisionTransformer else None
    if type(getattr(block, "attn", None)) is not Attention or not model.has_class_token:
        raise HistoshiftError(
            f"TVT (losses.patch) needs a ViT with a class token, and this encoder is a "
            f"{type(model).__name__}. Give --encoder vit-b16, or another ViT."
        )
    block.attn = attention = TransferableAttention(block.attn, model.num_prefix_tokens)
    return attention


def split(state: dict[str, Tensor]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Part saved weights into the plain model's, and the patch discriminator's if there is one."""
    return (
        {
            key.replace(".attn.inner.", ".attn."): one
            for key, one in state.items()
            if _OWN_KEY not in key
        },
        {key.partition(_OWN_KEY)[2]: one for key, one in state.items() if _OWN_KEY in key},
    )
