"""The CUDA paths: for real where there is a GPU, and with meta tensors everywhere."""

import numpy as np
import pytest
import torch
from sklearn.base import clone

import pipeline
from benchmarks.bench import random_weights
from pipeline.config import CACHED_SYSTEMS, load_config
from pipeline.learn import fit
from pipeline.learn.batches import Batch
from pipeline.learn.discriminant import Discriminant
from pipeline.learn.network import Head
from pipeline.learn.objective import Objective
from pipeline.learn.step import Learner
from pipeline.learn.whitening import Whitening
from pipeline.patches.geometry import frame
from pipeline.runtime import workers
from pipeline.runtime.progress import log
from pipeline.stages.evaluate import evaluate
from pipeline.stages.fine_tune import fine_tune
from pipeline.stain.methods import normalise
from pipeline.stain.reference import stain_spec
from pipeline.stain.views import vary
from tests.support import BRIEF, ENCODER, SMALL, blobs, save, tissue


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


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    """Settings for a ResNet-18 with random weights, since a GPU's host may reach no hub."""
    random_weights(ENCODER, weights := tmp_path_factory.mktemp("weights") / "random.safetensors")
    return SMALL | {"encoder.name": ENCODER, "encoder.weights": weights}


@pytest.mark.cuda
@pytest.mark.parametrize(("precision", "bound"), [("fp32", 0.01), ("auto", 0.06)])
@pytest.mark.parametrize("helped", [False, True])
def test_extraction_agrees_with_the_cpus(
    labs, offline, tmp_path, monkeypatch, precision, bound, helped
):
    if helped:
        monkeypatch.setattr(workers, "WORTH_HELPERS", 1)
    exact = pipeline.extract(
        labs[0], tmp_path / "a.zarr", settings=offline, precision="fp32", device="cpu"
    )
    ours = pipeline.extract(
        labs[0], tmp_path / "a.h5", settings=offline, precision=precision, device="cuda"
    )
    assert np.linalg.norm(ours.read(views=8) - exact.read(views=8)) < bound * np.linalg.norm(
        exact.read(views=8)
    )


@pytest.mark.cuda
def test_a_batch_too_large_for_the_gpu_is_halved_until_it_fits(offline, tmp_path, caplog):
    for at, patch in enumerate(tissue(64, 224)):
        save(tmp_path / f"in/{at}.png", patch)
    options = {"settings": offline | {"encoder.size": 224}, "views": 2, "precision": "fp32"}
    roomy = pipeline.extract(tmp_path / "in", tmp_path / "a.zarr", device="cuda", **options)
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + (250 << 20)  # the stem's output alone is 196 MiB
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        with caplog.at_level("INFO", log.name):
            cramped = pipeline.extract(
                tmp_path / "in", tmp_path / "b.zarr", device="cuda", **options
            )
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "ran out of memory" in caplog.text
    np.testing.assert_allclose(cramped.read(views=2), roomy.read(views=2), atol=1e-2)


@pytest.mark.cuda
@pytest.mark.parametrize("config", ["default", "paper", "gvb-gd"])
def test_a_recorded_step_learns_as_an_eager_one_does(config, monkeypatch):
    (x, y), (target, truth) = blobs([60] * 3), blobs([60] * 3, 1, 0.3)
    adapter = pipeline.DomainAdapter(config, settings=BRIEF, device="cuda")
    recorded = clone(adapter).fit(x, y, X_target=target)
    monkeypatch.setattr(fit, "can_record", lambda *_: False)
    eager = adapter.fit(x, y, X_target=target)
    assert recorded.score(target, truth) > 0.9
    assert recorded.history_[-1]["loss"] == pytest.approx(eager.history_[-1]["loss"], rel=0.05)


@pytest.mark.cuda
def test_end_to_end(labs, offline, tmp_path):
    run = fine_tune(*labs, tmp_path / "run", settings=offline | BRIEF, device="cuda", report=False)[
        0
    ]
    assert evaluate(run.path).accuracy > 0.5


@pytest.mark.parametrize("name", [*CACHED_SYSTEMS[1:], "default"])
def test_a_step_reads_nothing_back_from_its_device(name):
    config = load_config(name)
    with torch.device("meta"):
        head = Head(Whitening(6, 2), Discriminant(6, 3), 3, 5, config.network.bridges)
        learner = Learner(head, Objective(config, 5, 3, torch.ones(3)))
        batch, strength = (
            Batch(torch.ones(8, 6), torch.ones(4, dtype=torch.long), torch.ones(4, 3)),
            torch.ones(()),
        )
    learner(batch, strength)[0].backward()
    assert all(one.grad.is_meta for one in learner.parameters())
