"""The real weights cannot be had here, so these use random ones, in models cut to two blocks."""

from dataclasses import replace

import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file
from torchvision import transforms

import pipeline
from pipeline.encoders.foundation import FOUNDATIONS
from tests.support import save, tissue

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
PATCH = tissue(1, 160)[0]


@pytest.mark.parametrize(
    ("name", "width", "tokens", "millions"),
    [
        ("uni", 1024, 197, 303),
        ("uni2-h", 1536, 265, 681),
        ("virchow2", 2560, 261, 631),
        ("h-optimus-0", 1536, 261, 1135),
        ("prov-gigapath", 1536, 197, 1135),
        ("phikon", 768, 197, 86),
        ("midnight", 3072, 257, 1135),
    ],
)
def test_whole_architectures(name, width, tokens, millions):
    model, x = FOUNDATIONS[name].build(), torch.empty(1, 3, 224, 224, device="meta")
    assert (model(x).shape[1], model.forward_features(x).shape[1]) == (width, tokens)
    assert round(sum(one.numel() for one in model.parameters()) / 1e6) == millions


def extracted(name, weights, tmp_path, monkeypatch, **smaller):
    one = FOUNDATIONS[name]
    monkeypatch.setitem(FOUNDATIONS, name, replace(one, arguments=one.arguments | smaller))
    image, options = (
        save(tmp_path / "in/a.png", PATCH),
        {"settings": {"stain.method": "none"}, "views": 1},
    )
    cache = pipeline.extract(
        image, tmp_path / "a.zarr", encoder=name, weights=weights, precision="fp32", **options
    )
    return torch.from_numpy(cache.features)


def prepared(size, interpolation, mean, std):
    steps = [
        transforms.Resize(size, interpolation),
        transforms.CenterCrop(224),
        transforms.ToTensor(),
    ]
    return transforms.Compose([*steps, transforms.Normalize(mean, std)])(Image.fromarray(PATCH))[
        None
    ]


def jolted(model):
    torch.manual_seed(0)
    for one in model.parameters():  # LayerScale and the tokens start too small to tell
        one.data.add_(0.1 * torch.randn_like(one))
    return model.eval().requires_grad_(False)


def assert_near(ours, expected):
    assert (ours - expected).norm() < 0.004 * expected.norm()  # Pillow rounds as it resizes


@pytest.mark.parametrize(
    ("name", "size", "interpolation", "scaling"),
    [
        ("uni", 224, Image.BILINEAR, IMAGENET),
        ("uni2-h", 224, Image.BILINEAR, IMAGENET),
        ("virchow2", 224, Image.BILINEAR, IMAGENET),
        (
            "h-optimus-0",
            224,
            Image.BILINEAR,
            ((0.707223, 0.578729, 0.703617), (0.211883, 0.230117, 0.177517)),
        ),
        ("prov-gigapath", 256, Image.BICUBIC, IMAGENET),
    ],
)
def test_preprocessing_and_pooling(
    name, size, interpolation, scaling, tmp_path, monkeypatch, caplog
):
    one, smaller = FOUNDATIONS[name], {"depth": 2, "embed_dim": 96, "num_heads": 4, "mlp_ratio": 4}
    model = jolted(
        timm.create_model(one.architecture, img_size=224, num_classes=0, **one.arguments | smaller)
    )
    save_file(model.state_dict(), tmp_path / "weights.safetensors")
    tokens = model.forward_features(prepared(size, interpolation, *scaling))
    expected = (
        torch.cat([tokens[:, 0], tokens[:, 5:].mean(1)], 1) if name == "virchow2" else tokens[:, 0]
    )
    assert_near(
        extracted(name, tmp_path / "weights.safetensors", tmp_path, monkeypatch, **smaller),
        expected,
    )
    assert one.licence in caplog.text


@pytest.mark.parametrize("name", ["phikon", "midnight"])
def test_transformers_models_give_what_transformers_gives(name, tmp_path, monkeypatch):
    sizes = {"hidden_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
    if name == "phikon":
        model, scaling = (
            transformers.ViTModel(transformers.ViTConfig(**sizes, intermediate_size=384)),
            IMAGENET,
        )
    else:
        config = transformers.Dinov2Config(
            **sizes, use_swiglu_ffn=True, image_size=518, patch_size=14
        )
        model, scaling = transformers.Dinov2Model(config), ((0.5,) * 3,) * 2
    jolted(model).save_pretrained(tmp_path / "saved")
    tokens = model(prepared(224, Image.BILINEAR, *scaling)).last_hidden_state
    expected = (
        tokens[:, 0] if name == "phikon" else torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)
    )
    weights = tmp_path / "saved/model.safetensors"
    assert_near(
        extracted(name, weights, tmp_path, monkeypatch, depth=2, embed_dim=96, num_heads=4),
        expected,
    )


def test_a_gated_model_says_how_to_get_access(tmp_path, monkeypatch):
    def refuse(_name):
        raise OSError("401 Client Error")

    monkeypatch.setattr(timm.models, "load_state_dict_from_hf", refuse)
    with pytest.raises(
        pipeline.HistoshiftError, match=r"--weights.*huggingface.co/MahmoodLab/UNI.*hf auth login"
    ):
        pipeline.extract(save(tmp_path / "in/a.png", PATCH), tmp_path / "a.zarr", encoder="UNI")
