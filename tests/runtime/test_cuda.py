"""The CUDA paths: for real where there is a GPU, and with meta tensors everywhere."""

import numpy as np
import pytest
import torch

import pipeline
from pipeline.config import load_config
from pipeline.patches.geometry import frame
from pipeline.patches.views import vary
from pipeline.stages.adapt import adapt
from pipeline.stages.evaluate import evaluate
from pipeline.stain.methods import normalise
from pipeline.stain.reference import stain_spec
from tests.support import BRIEF, ENCODER, SMALL, tissue


@pytest.mark.parametrize("method", ["vahadane", "macenko", "reinhard"])
@pytest.mark.parametrize("shared", [False, True])
def test_pixels_stay_on_their_device(method, shared):
    """Meta tensors hold no values, so reading one back fails, as does mixing in a CPU tensor."""
    config = load_config(settings={"stain.method": method})
    spec = stain_spec(config.stain)
    images = torch.empty(2, 3, 100, 100, dtype=torch.uint8, device="meta")
    images, bare = normalise(images, spec, [spec.reference, None] if shared else None)
    varied = vary(frame(images, 64, 0.5), [[1], [2]], 1, config.views)
    assert (varied.shape, varied.device.type, bare.device.type) == ((2, 3, 64, 64), "meta", "meta")


@pytest.mark.cuda
@pytest.mark.parametrize("method", ["vahadane", "macenko", "reinhard"])
def test_stains_agree_with_the_cpus_and_repeat(method):
    patches = tissue(70)
    cpu, gpu, again = (
        pipeline.StainNormalizer(method=method, device=one).transform(patches)
        for one in ("cpu", "cuda", "cuda")
    )
    assert np.abs(cpu.astype(float) - gpu).mean() < 0.1
    np.testing.assert_array_equal(gpu, again)


@pytest.mark.cuda
@pytest.mark.parametrize(("precision", "bound"), [("fp32", 0.01), ("auto", 0.06)])
def test_both_stages(labs, tmp_path, precision, bound):
    exact = pipeline.extract(
        labs[0],
        tmp_path / "a.zarr",
        encoder=ENCODER,
        settings=SMALL,
        precision="fp32",
        device="cpu",
    )
    source, target = (
        pipeline.extract(
            lab, tmp_path / f"{lab.name}.h5", like=exact, precision=precision, device="cuda"
        )
        for lab in labs
    )
    assert np.linalg.norm(source.features - exact.features) < bound * np.linalg.norm(exact.features)
    adapt(exact.path, target.path, tmp_path / "run", settings=BRIEF, device="cuda")
    assert evaluate(tmp_path / "run").accuracy > 0.8
