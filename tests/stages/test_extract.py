import shutil

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from torchvision.transforms import functional

import pipeline
from pipeline import HistoshiftError
from tests.support import ENCODER, SMALL, load, save, tissue

RAW = {"stain.method": "none"}


def relative_error(ours, expected):
    return (np.linalg.norm(ours - expected, axis=1) / np.linalg.norm(expected, axis=1)).max()


def test_paper_features_are_those_of_a_plain_loop(labs, tmp_path):
    folder = labs[1] / "stroma"
    cache = pipeline.extract(
        folder, tmp_path / "a.h5", config="paper", encoder=ENCODER, precision="fp32"
    )
    patches = pipeline.StainNormalizer().transform([load(folder / path) for path in cache.paths])
    x = functional.resize(torch.tensor(patches).permute(0, 3, 1, 2) / 255, [224])
    model = timm.create_model(ENCODER, pretrained=True, num_classes=0).eval()
    with torch.no_grad():
        expected = model(functional.normalize(x, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
    assert relative_error(cache.features, expected.numpy()) < 1e-4
    assert cache.labels is None


def test_the_fast_path_is_close_to_fp32_on_real_patches(crosslab, tmp_path):
    source = tmp_path / "few"
    for at, folder in enumerate(sorted(crosslab.glob("images/kather/*"))[:4]):
        save(source / f"{at}.png", load(min(folder.iterdir())))
    exact = pipeline.extract(
        source, tmp_path / "a.zarr", config="paper", encoder="resnet50", precision="fp32"
    )
    fast = pipeline.extract(source, tmp_path / "b.zarr", like=exact, precision="bf16")
    assert 0 < relative_error(fast.features, exact.features) < 0.05
    assert (exact.header.precision, fast.header.precision) == ("fp32", "bf16")


def test_workers_give_what_one_thread_gives(labs, caches, tmp_path):
    found = []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        found.append(pipeline.extract(labs[0], tmp_path / f"{threads}.zarr", like=caches[0]))
    np.testing.assert_allclose(found[0].features, found[1].features, atol=1e-5)


def test_views(labs, tmp_path):
    folder, options = (
        labs[0] / "tumour",
        {"config": "paper", "encoder": ENCODER, "settings": SMALL | RAW},
    )
    cache = pipeline.extract(folder, tmp_path / "a.zarr", views=3, **options)
    save(tmp_path / "flipped/x.png", load(folder / cache.paths[0])[:, ::-1])
    flipped = pipeline.extract(tmp_path / "flipped", tmp_path / "b.zarr", like=cache)
    np.testing.assert_allclose(cache.read(views=3)[0, 1], flipped.features[0], atol=1e-4)
    assert (cache.header.views, flipped.header.views) == (3, 1)


def test_unreadable_bare_and_odd_sized_patches_keep_their_rows(labs, tmp_path, caplog):
    images = shutil.copytree(labs[1] / "glands", tmp_path / "in")
    options = {"config": "paper", "encoder": ENCODER, "settings": SMALL}
    clean = pipeline.extract(images, tmp_path / "clean.zarr", **options)
    (images / "!1 cut.png").write_bytes((images / "0000.png").read_bytes()[:200])
    save(images / "!2 glass.png", np.full((96, 96, 3), 248, np.uint8))
    save(images / "!3 wide.png", np.hstack(tissue(2, 50)))
    cache = pipeline.extract(images, tmp_path / "mixed.h5", **options)
    assert cache.status[:3].tolist() == [2, 1, 0]
    assert np.isnan(cache.features[0]).all()
    assert np.isfinite(cache.features[1:]).all()
    np.testing.assert_allclose(cache.features[3:], clean.features, atol=1e-4)
    assert "Skipped 1 unreadable of 11" in caplog.text
    assert "!1 cut.png" in caplog.text


@pytest.mark.parametrize("size", [96, None])
def test_the_target_is_brought_to_the_sources_scale(tmp_path, size):
    patch = tissue(1, 96)[0]
    save(tmp_path / "20x/x.png", patch)
    # Twice the resolution; and twice the field of view, where a fixed size crops that away.
    field = np.pad(patch, [(48, 48), (48, 48), (0, 0)]) if size else patch
    save(tmp_path / "40x/x.png", np.array(Image.fromarray(field).resize((2 * len(field),) * 2)))
    source = pipeline.extract(
        tmp_path / "20x",
        tmp_path / "a.zarr",
        mpp=0.5,
        encoder=ENCODER,
        settings=RAW | {"encoder.size": size},
    )
    scaled = pipeline.extract(tmp_path / "40x", tmp_path / "b.zarr", like=source, mpp=0.25)
    unscaled = pipeline.extract(tmp_path / "40x", tmp_path / "c.zarr", like=source)
    errors = [relative_error(one.features, source.features) for one in (scaled, unscaled)]
    assert errors[0] < errors[1] / 2


def test_like_needs_the_same_weights_and_bad_ones_name_the_patch(labs, caches, tmp_path):
    state = timm.create_model(ENCODER).state_dict()
    state["bn1.weight"][:] = 1e38
    save_file(state, weights := tmp_path / "other.safetensors")
    with pytest.raises(HistoshiftError, match=r"weights_sha256 is .*--weights"):
        pipeline.extract(labs[1], tmp_path / "b.zarr", like=caches[0], weights=weights)
    with pytest.raises(HistoshiftError, match=r"glands/0000\.png .* not finite"):
        pipeline.extract(
            labs[1], tmp_path / "b.zarr", encoder=ENCODER, weights=weights, settings=SMALL
        )
