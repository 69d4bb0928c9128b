"""Pathology foundation models by short name. All are ViTs that timm can build."""

from dataclasses import dataclass, field
from typing import Any

import timm
import torch
from timm.layers import SwiGLUPacked
from torch import Tensor, nn

from pipeline.encoders.hugging_face_vit import to_timm_names
from pipeline.encoders.preprocessing import IMAGENET_MEAN, IMAGENET_STD, Triple

SIDE = 224
_SCALED: dict[str, Any] = {"init_values": 1e-5}
_SWIGLU = _SCALED | {"mlp_layer": SwiGLUPacked, "act_layer": nn.SiLU}
_NO_DERIVATIVES = "CC BY-NC-ND 4.0: no commercial use, even of models trained on its features"


@dataclass(frozen=True)
class Foundation:
    hub: str
    licence: str
    architecture: str
    arguments: dict[str, Any] = field(default_factory=dict)
    mean: Triple = IMAGENET_MEAN
    std: Triple = IMAGENET_STD
    joins_patch_mean: bool = False  # to the class token
    resize: int = SIDE  # the centre of a larger picture is taken
    interpolation: str = "bilinear"

    def build(self) -> Any:
        """Return the architecture, on the meta device: it has shapes, and no weights yet."""
        with torch.device("meta"):
            model: Any = timm.create_model(
                self.architecture, img_size=SIDE, num_classes=0, **self.arguments
            )
        if self.joins_patch_mean:
            model.attn_pool, model.pool_include_prefix = (
                _TokenAndMean(model.num_prefix_tokens),
                True,
            )
        return model

    def load(self, state: dict[str, Tensor]) -> Any:
        model = self.build()
        state = to_timm_names(state, model.patch_embed.grid_size)
        model.load_state_dict({name: one.float() for name, one in state.items()}, assign=True)
        return model


class _TokenAndMean(nn.Module):
    def __init__(self, prefix_tokens: int) -> None:
        super().__init__()
        self.prefix_tokens = prefix_tokens

    def forward(self, tokens: Tensor) -> Tensor:
        return torch.cat([tokens[:, 0], tokens[:, self.prefix_tokens :].mean(1)], 1)


FOUNDATIONS = {
    "uni": Foundation("MahmoodLab/UNI", _NO_DERIVATIVES, "vit_large_patch16_224", _SCALED),
    "uni2-h": Foundation(
        "MahmoodLab/UNI2-h",
        _NO_DERIVATIVES,
        "vit_giant_patch14_224",
        _SWIGLU
        | {"embed_dim": 1536, "depth": 24, "num_heads": 24, "mlp_ratio": 5.33334}
        | {"reg_tokens": 8, "no_embed_class": True},
    ),
    "virchow2": Foundation(
        "paige-ai/Virchow2",
        _NO_DERIVATIVES,
        "vit_huge_patch14_224",
        _SWIGLU | {"mlp_ratio": 5.3375, "reg_tokens": 4},
        joins_patch_mean=True,
    ),
    "h-optimus-0": Foundation(
        "bioptimus/H-optimus-0",
        "Apache-2.0",
        "vit_giant_patch14_reg4_dinov2",
        _SCALED,
        mean=(0.707223, 0.578729, 0.703617),
        std=(0.211883, 0.230117, 0.177517),
    ),
    "prov-gigapath": Foundation(
        "prov-gigapath/prov-gigapath",
        "Apache-2.0, and its authors limit it to research",
        "vit_giant_patch14_dinov2",
        {"patch_size": 16},
        resize=256,
        interpolation="bicubic",
    ),
    "phikon": Foundation("owkin/phikon", "Owkin's own: no commercial use", "vit_base_patch16_224"),
    "midnight": Foundation(
        "kaiko-ai/midnight",
        "MIT, by its repository",
        "vit_giant_patch14_dinov2",
        mean=(0.5, 0.5, 0.5),
        std=(0.5, 0.5, 0.5),
        joins_patch_mean=True,
    ),
}
