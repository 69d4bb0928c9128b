"""Phikon and Midnight are saved as transformers' ViT and DINOv2. This renames them for timm."""

import math

import torch
from torch import Tensor
from torch.nn.functional import interpolate

_RENAMED = {
    "embeddings.cls_token": "cls_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "encoder.layer.": "blocks.",
    "attention.output.dense": "attn.proj",
    "intermediate.dense": "mlp.fc1",
    "output.dense": "mlp.fc2",
    "mlp.weights_in": "mlp.fc1",
    "mlp.weights_out": "mlp.fc2",
    "layernorm_before": "norm1",
    "layernorm_after": "norm2",
    "layernorm": "norm",
    "layer_scale": "ls",
    "lambda1": "gamma",
}
_QUERY = "attention.attention.query"


def to_timm_names(state: dict[str, Tensor], grid: tuple[int, int]) -> dict[str, Tensor]:
    """Return `state` for a ViT of `grid` patches. One that timm saved comes back as it is."""
    if "embeddings.cls_token" not in state:
        return state
    result = {}
    for name, tensor in state.items():
        if _QUERY in name:
            tensor = torch.cat(
                [state[name.replace("query", part)] for part in ("query", "key", "value")]
            )
            name = name.replace(_QUERY, "attn.qkv")
        elif "attention.attention." in name or name.startswith(("pooler.", "embeddings.mask")):
            continue
        for old, new in _RENAMED.items():
            name = name.replace(old, new)
        result[name] = tensor
    token, patches = result["pos_embed"].float().tensor_split([1], dim=1)
    side = math.isqrt(patches.shape[1])
    # As transformers resizes them. timm would also antialias.
    resized = interpolate(patches.mT.unflatten(2, (side, side)), grid, mode="bicubic")
    return result | {"pos_embed": torch.cat([token, resized.flatten(2).mT], 1)}
