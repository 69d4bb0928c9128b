import pytest
import timm
import torch

from pipeline.encoders.undrawn import Undrawn


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_convnext", "test_nfnet"])
def test_nothing_is_drawn_and_the_loaded_model_is_the_same(name):
    usual, images = timm.create_model(name).eval(), torch.rand(2, 3, 160, 160)
    before = torch.get_rng_state()
    with Undrawn():
        ours = timm.create_model(name).eval()
    assert torch.equal(torch.get_rng_state(), before)
    assert ours(images).isnan().all()
    ours.load_state_dict(usual.state_dict())
    assert torch.equal(ours(images), usual(images))
