import pickle

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision import transforms

from pipeline import HistoshiftError, StainNormalizer
from pipeline.patches.synthetic import LAB_B
from pipeline.stain.cohort import tissue_of
from tests.support import load, tissue

METHODS = ["vahadane", "macenko", "reinhard"]


def gap(first, second):
    return np.abs(first.astype(float) - second).mean()


def one_stain(colour):
    rng = np.random.default_rng(0)
    amount = rng.uniform(0.3, 1.4, (96, 96, 1))
    return rng.normal(255 * np.exp(-amount * colour), 1).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.usefixtures("steady_staintools")
def test_matches_staintools_on_real_patches(crosslab, method):
    staintools = pytest.importorskip("staintools")
    folders = [
        "nct/NORM",
        "nct/STR",
        "kather/01_TUMOR",
        "kather/03_COMPLEX",
        "kather/06_MUCOSA",
        "ebhi/Normal",
        "lc25000/colon_aca",
    ]
    reference, *patches = (
        load(sorted((crosslab / "images" / one).iterdir())[5]) for one in folders
    )
    peer = (
        staintools.ReinhardColorNormalizer()
        if method == "reinhard"
        else staintools.StainNormalizer(method)
    )
    peer.fit(reference.copy())
    ours = StainNormalizer(method=method).fit(reference)
    bound = 2 if method == "reinhard" else 1.5  # StainTools truncates L, a and b to 8 bits
    assert (
        np.mean([gap(ours.transform(one), peer.transform(one.copy())) for one in patches]) < bound
    )
    assert np.mean([gap(ours.transform(one), one) for one in patches]) > 15


@pytest.mark.usefixtures("steady_staintools")
def test_the_staintools_backend_agrees():
    pytest.importorskip("staintools")
    patches = np.concatenate([tissue(2), np.full((1, 96, 96, 3), 245, np.uint8)])
    theirs = StainNormalizer(backend="staintools").transform(patches)
    assert 0 < gap(StainNormalizer().transform(patches), theirs) < 1.5
    assert (theirs[2] == 245).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scope", ["patch", "cohort"])
def test_brings_two_labs_together(method, scope):
    first, second = tissue(8), tissue(8, lab=LAB_B)
    normalizer = StainNormalizer(scope, method)
    colours = [
        one.mean((0, 1, 2)) for one in (first, second, *map(normalizer.transform, (first, second)))
    ]
    hues = [colour - colour.mean() for colour in colours]
    assert gap(*hues[2:]) < gap(*hues[:2]) / 2
    # A cohort keeps part of its eosin's strength, by design.
    assert gap(*colours[2:]) < gap(*colours[:2]) * (0.5 if scope == "patch" else 0.7)


def test_repeats_and_ignores_batch_mates():
    patches = tissue(5)
    patches[1], patches[3] = 0, 255
    before, normalizer = patches.copy(), StainNormalizer()
    together = normalizer.transform(patches)
    np.testing.assert_array_equal(patches, before)
    np.testing.assert_array_equal(together, [normalizer.transform(one) for one in patches])


def test_a_few_inked_patches_do_not_move_a_cohorts_fit():
    patches, normalizer = tissue(40), StainNormalizer("cohort")
    inked = np.concatenate([patches, patches[:2] * np.array([0, 1, 0], np.uint8)])
    assert gap(normalizer.transform(inked)[:40], normalizer.transform(patches)) < 0.1


def test_a_group_is_a_cohort_of_its_own():
    first, second = tissue(4), tissue(4, lab=LAB_B)
    grouped = StainNormalizer("group").transform(np.concatenate([first, second]), list("aaaabbbb"))
    apart = [StainNormalizer("cohort").transform(one) for one in (first, second)]
    np.testing.assert_array_equal(grouped, np.concatenate(apart))


@pytest.mark.parametrize("method", METHODS)
@given(colour=st.tuples(*[st.integers(0, 255)] * 3), side=st.integers(1, 40))
def test_a_flat_colour_is_left_alone(method, colour, side):
    patch = np.full((side, side, 3), colour, np.uint8)
    np.testing.assert_array_equal(StainNormalizer(method=method).transform(patch), patch)


@pytest.mark.parametrize("colour", [(0.65, 0.70, 0.29), (0.07, 0.99, 0.11)])
def test_one_stain_gains_no_other(colour):
    np.testing.assert_array_equal(StainNormalizer().transform(one_stain(colour)), one_stain(colour))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scope", ["patch", "cohort"])
@pytest.mark.parametrize("folder", ["08_EMPTY", "07_ADIPOSE"])
def test_real_glass_stays_glass(crosslab, folder, scope, method):
    patches = np.stack(
        [load(file) for file in sorted((crosslab / "images/kather" / folder).iterdir())]
    )
    result = StainNormalizer(scope, method).transform(patches)
    darkening = patches.min(-1).astype(int) - result.min(-1)
    bright = patches.min(-1) >= 225
    assert darkening[bright & (np.ptp(patches, axis=-1) <= 4)].max() <= 0
    assert darkening[bright].mean() < 4  # with the faintly stained edges of fat
    bare = np.mean([tissue_of(patch) is None for patch in patches])
    assert bare > 0.97 if folder == "08_EMPTY" else bare < 0.1


@pytest.mark.parametrize(
    "reference", [np.full((64, 64, 3), 250, np.uint8), one_stain((0.1, 0.9, 0.2))]
)
def test_a_useless_reference_is_refused(reference):
    with pytest.raises(HistoshiftError, match="cannot be the stain reference"):
        StainNormalizer().fit(reference)


def test_floats_are_refused():
    with pytest.raises(HistoshiftError, match="uint8"):
        StainNormalizer().transform(tissue(1) / 255)


def test_it_is_a_torchvision_transform():
    normalizer, pixels = StainNormalizer(), tissue(1)[0]
    expected, image = transforms.ToTensor()(normalizer.transform(pixels)), Image.fromarray(pixels)
    to_float = transforms.ConvertImageDtype(torch.float32)
    for steps in (
        [normalizer, transforms.ToTensor()],
        [transforms.ToTensor(), normalizer],
        [transforms.PILToTensor(), normalizer, to_float],
    ):
        transform = pickle.loads(
            pickle.dumps(transforms.Compose(steps))
        )  # as a DataLoader's worker gets it
        torch.testing.assert_close(transform(image), expected)
    with pytest.raises(HistoshiftError, match="before Normalize"):
        normalizer(expected - 0.5)
