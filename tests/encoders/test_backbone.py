import pytest
import timm
import torch
from safetensors.torch import save_file

from pipeline.config import load_config
from pipeline.encoders.backbone import Backbone
from pipeline.encoders.loading import full_name
from pipeline.patches.inputs import open_input
from pipeline.runtime.device import upload
from pipeline.stages.extraction import Extraction
from tests.support import ENCODER, VIT, tissue

CPU = torch.device("cpu")
IMAGES = upload(tissue(2, 56), CPU).float()


def both_modes(labs, name, config="paper", weights=None):
    settings = {
        "encoder.name": name,
        "encoder.weights": weights,
        "encoder.size": 56,
        "encoder.precision": "fp32",
    }
    resolved = load_config(config, settings)
    job = Extraction.new(open_input(labs[0]), resolved, CPU)
    return job.encoder, Backbone(job.spec, resolved, CPU)


@pytest.mark.parametrize("name", ["resnet50", "resnet101", "resnet152", "vit-b16", "convmixer"])
def test_the_papers_backbones_frozen_and_training(name, labs, tmp_path):
    weights = None
    if name not in ("resnet50", "vit-b16"):  # theirs do not download in CI, so they are random
        save_file(
            timm.create_model(full_name(name)).state_dict(), weights := tmp_path / "w.safetensors"
        )
    frozen, backbone = both_modes(labs, name, weights=weights)
    expected = frozen(IMAGES)[-1]
    with torch.no_grad():
        assert (backbone.eval()(list(IMAGES))[0] - expected).norm() < 1e-3 * expected.norm()
    assert backbone.save_memory()
    backbone.train()(list(IMAGES))[0].square().sum().backward()
    assert next(backbone.parameters()).grad.abs().max() > 0


@pytest.mark.parametrize(("name", "config"), [(ENCODER, "default"), (VIT, "tvt")])
def test_checkpointing_changes_no_gradient(name, config, labs):
    backbone, gradients = both_modes(labs, name, config)[1].train(), []
    for _ in range(2):
        torch.manual_seed(0)
        features, logits = backbone(list(IMAGES), 0.5)
        loss = features.square().sum() + (0 if logits is None else logits.sum())
        gradients.append(torch.autograd.grad(loss, list(backbone.parameters())))
        backbone.save_memory()
    torch.testing.assert_close(*gradients)
