import numpy as np
import pytest
import torch

import pipeline
from pipeline.encoders import calibration, encoder, int8_resnet
from pipeline.encoders.encoder import Encoder
from pipeline.encoders.fused_resnet import has_onednn
from pipeline.runtime.device import upload
from tests.support import ENCODER, VIT, flip_byte, load, tissue

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not has_onednn(CPU, torch.float32), reason="int8 needs x86")


def build(name, precision):
    return Encoder(name, None, (1, 2, 3, 4), None, CPU, precision)


@pytest.fixture(scope="module")
def both():
    return build("resnet50", "auto"), build("resnet50", "fp32")


def test_it_is_the_default_for_resnet50_and_stays_near_float32_on_real_tissue(both, crosslab):
    files = [sorted(folder.iterdir())[0] for folder in sorted(crosslab.glob("images/*/*"))]
    images = upload(np.stack([load(file)[:128, :128] for file in files]), CPU)
    assert both[0].precision == "int8"
    for rough, exact in zip(*(one(images) for one in both), strict=True):
        assert 0 < (rough - exact).norm() < calibration.MOST_ERROR * (exact - exact.mean(0)).norm()


def test_a_patch_does_not_depend_on_its_batch(both):
    images = upload(tissue(5, 64), CPU)
    alone = both[0](images[3:4])
    images[:3] = 255
    for one, among in zip(alone, both[0](images), strict=True):
        assert torch.equal(one[0], among[3])


def test_features_of_any_precision_serve_one_model(both):
    source, target = (upload(tissue(24, 64, seed), CPU) for seed in (0, 1))
    rough, exact = (torch.cat(one(target)[2:], 1).numpy() for one in both)
    model = pipeline.DomainAdapter("default-source-only").fit(
        torch.cat(both[1](source)[2:], 1).numpy(), np.arange(24) % 4
    )
    assert np.abs(model.predict_proba(rough) - model.predict_proba(exact)).mean() < 0.01


def test_calibration_is_kept_checked_and_obeyed(tmp_path, monkeypatch):
    calls, measure = [], int8_resnet.measure
    monkeypatch.setattr(calibration, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(int8_resnet, "measure", lambda *given: calls.append(1) or measure(*given))
    monkeypatch.setattr(encoder, "MOST_ERROR", 1)
    images = upload(tissue(2, 64), CPU)
    first, kept = (build(ENCODER, "auto")(images)[-1] for _ in range(2))
    assert len(calls) == 1
    flip_byte(next(tmp_path.iterdir()))
    again = build(ENCODER, "auto")(images)[-1]
    assert len(calls) == 2 and torch.equal(first, kept) and torch.equal(first, again)

    monkeypatch.setattr(encoder, "MOST_ERROR", 0.001)
    assert build(ENCODER, "auto").precision != "int8"
    for name, why in [(ENCODER, "from float32's"), (VIT, "plain ResNets")]:
        with pytest.raises(pipeline.HistoshiftError, match=why):
            build(name, "int8")
