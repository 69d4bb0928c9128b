import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

from pipeline import HistoshiftError
from pipeline.encoders import fused_resnet
from pipeline.encoders.encoder import Encoder
from pipeline.encoders.loading import full_name
from pipeline.runtime.device import upload
from tests.support import ENCODER, VIT, tissue

CPU = torch.device("cpu")
IMAGES = upload(tissue(5, 112), CPU)
STANDARD = torchvision.transforms.functional.normalize(
    IMAGES / 255, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
)


def encoder(name=ENCODER, weights=None, precision="fp32", size=112):
    return Encoder(name, weights and str(weights), (1, 2, 3, 4), size, CPU, precision)


def encode(*arguments, images=IMAGES, **options):
    with torch.inference_mode():
        return encoder(*arguments, **options)(images)


def distance(ours, expected):
    return ((ours - expected).norm(dim=1) / expected.norm(dim=1)).max().item()


@pytest.mark.parametrize("name", [ENCODER, "resnet50.tv_in1k"])
@pytest.mark.parametrize("onednn", [True, False], ids=["tuned", "as on CUDA and ARM"])
def test_resnet_stages_are_timms(name, onednn, monkeypatch):
    if not onednn:
        monkeypatch.setattr(fused_resnet, "has_onednn", lambda *_: False)
    plain = timm.create_model(name, pretrained=True, features_only=True, out_indices=(1, 2, 3, 4))
    with torch.no_grad():
        expected = [stage.mean((2, 3)) for stage in plain.eval()(STANDARD)]
    assert max(map(distance, encode(name), expected)) < 1e-4
    assert 1e-4 < max(map(distance, encode(name, precision="bf16"), expected)) < 0.05


def test_a_vit_gives_its_class_token():
    plain = timm.create_model(VIT, pretrained=True, img_size=112).eval()
    with torch.no_grad():
        expected = plain.forward_features(STANDARD)[:, 0]
    assert distance(encode(VIT)[-1], expected) < 1e-4
    assert distance(encode(VIT, precision="bf16")[-1], expected) < 0.05


@pytest.mark.parametrize(
    "name",
    [
        "resnext26ts",
        "resnext50_32x4d",
        "resnet10t",
        "seresnet18",
        "efficientnet_b0",
        "convnext_atto",
        "convmixer_1024_20_ks9_p14",
        "swin_tiny_patch4_window7_224",
        "densenet121",
        "deit_tiny_distilled_patch16_224",
        "test_vit2",  # a ViT that pools its patches
    ],
)
def test_other_families_with_random_weights(name, tmp_path):
    torch.manual_seed(0)
    model = timm.create_model(name).eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):  # or residual branches would all be zero
            layer.weight.data.uniform_(0.5, 1)
    save_file(model.state_dict(), tmp_path / "weights.safetensors")
    ours = encoder(name, tmp_path / "weights.safetensors", size=224)
    images = upload(tissue(2, 224), CPU)
    with torch.inference_mode():
        x = torchvision.transforms.functional.normalize(
            images / 255, ours.preprocessing.mean, ours.preprocessing.std
        )
        expected = model.forward_head(model.forward_features(x), pre_logits=True)
        assert distance(ours(images)[-1], expected) < 1e-3


def test_a_patch_does_not_depend_on_its_batch():
    fast = encoder(precision="auto")
    with torch.inference_mode():
        np.testing.assert_allclose(fast(IMAGES)[-1][3], fast(IMAGES[3:4])[-1][0], atol=1e-4)


@pytest.mark.parametrize(
    ("short", "name"),
    [
        ("ResNet-101", "resnet101.tv_in1k"),
        ("ViT-B/16", "vit_base_patch16_224.augreg2_in21k_ft_in1k"),
        ("convmixer", "convmixer_768_32.in1k"),
        ("UNI2-h", "uni2-h"),
        ("hf-hub:paige-ai/Virchow2", "virchow2"),
    ],
)
def test_short_names(short, name):
    assert full_name(short) == name


def test_the_same_weights_from_any_file(tmp_path):
    model = torchvision.models.resnet18()
    model.load_state_dict(timm.create_model(ENCODER, pretrained=True).state_dict())
    torch.save(model.state_dict(), tmp_path / "torchvision.pth")
    assert encoder(weights=tmp_path / "torchvision.pth").weights_sha256 == encoder().weights_sha256
    model.bn1.running_mean[0] += 1
    save_file(model.state_dict(), tmp_path / "other.safetensors")
    assert (
        encoder(weights=tmp_path / "other.safetensors").weights_sha256 != encoder().weights_sha256
    )


def test_bad_weights(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save(torchvision.models.resnet34().state_dict(), tmp_path / "other.pth")
    torch.save(
        dict(list(torchvision.models.resnet18().state_dict().items())[:30]), tmp_path / "part.pth"
    )
    torch.save({"conv1.weight": Payload()}, tmp_path / "code.pth")
    for name, message in [
        ("other", "another architecture"),
        ("part", "another architecture"),
        ("code", "tensors alone"),
        ("gone", "missing"),
    ]:
        with pytest.raises(HistoshiftError, match=f"{message}.*--weights"):
            encoder(weights=tmp_path / f"{name}.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "hint"), [("resnett50", "'resnet50"), ("resnet50.tv_in1", "'resnet50.tv_in1k'")]
)
def test_a_misspelt_encoder(name, hint):
    with pytest.raises(HistoshiftError, match=f"Did you mean {hint}"):
        encoder(name)
