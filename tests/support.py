"""Helpers that several test files use."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from pipeline.patches.synthetic import CLASSES, LAB_A, draw_patch

CHECKOUT = Path(__file__).parent.parent
ENCODER, VIT = "resnet18.a1_in1k", "vit_small_patch14_dinov2.lvd142m"
SMALL = {"encoder.size": 96}
SMALLER = {"encoder.size": 48, "views.count": 2}
BRIEF = {"train.epochs": 3, "network.discriminator": 64}


def as_options(*settings):
    return [
        part
        for one in settings
        for item in one.items()
        for part in ("--set", "{}={}".format(*item))
    ]


def tissue(count, size=96, seed=0, lab=LAB_A):
    rng = np.random.default_rng(seed)
    return np.stack([draw_patch(CLASSES[at % 4], lab, rng, size) for at in range(count)])


def blobs(counts, seed=0, shift=0.0, width=16):
    """Synthetic features: a Gaussian for each class."""
    labels = np.repeat(np.arange(len(counts)), counts)
    centres = np.random.default_rng(0).normal(0, 1.5, (len(counts), width))
    return np.random.default_rng(seed + 1).normal(centres[labels] + shift), labels


def load(path):
    return np.array(Image.open(path).convert("RGB"))


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def contents(path):
    """Return every byte at or below `path`, to show that nothing changed."""
    return {file: file.read_bytes() for file in [path, *path.rglob("*")] if file.is_file()}


def doubles(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(*shape, dtype=torch.float64, generator=generator).requires_grad_()


def softmax(row):
    powers = [value.exp() for value in row]
    return [power / sum(powers) for power in powers]


def entropy(row):
    return -sum(value * value.log() for value in row)


def kernels(features):
    """G, entry by entry."""
    d = [[((a - b) ** 2).sum() for b in features] for a in features]
    s = sum(map(sum, d)).detach() / (len(d) * (len(d) - 1))
    return [[sum((-one / (r * s)).exp() for r in (0.25, 0.5, 1, 2, 4)) for one in row] for row in d]


def assert_same_loss(ours, longhand, *inputs):
    """Compare two losses in value, and in gradient with respect to each input."""
    torch.testing.assert_close(ours, longhand)
    gradients = [
        torch.autograd.grad(loss, inputs, materialize_grads=True) for loss in (ours, longhand)
    ]
    torch.testing.assert_close(*gradients)
    assert gradients[0][0].abs().max() > 0


def bce(logit, is_source):
    chance = logit.sigmoid()
    return -(chance if is_source else 1 - chance).log()


def assert_adversarial(ours, longhand, strength, reversed_inputs, own):
    """`longhand` has no reversal: our gradient is its own for `own`, and reversed for the rest."""
    torch.testing.assert_close(ours, longhand)
    got, plain = (torch.autograd.grad(one, [*reversed_inputs, own]) for one in (ours, longhand))
    torch.testing.assert_close(got, (*(-strength * one for one in plain[:-1]), plain[-1]))
    assert all(one.abs().max() > 0 for one in got)


def probabilities(path):
    rows = rows_of(path)
    return np.array(
        [[float(row[key] or "nan") for key in row if key.startswith("p_")] for row in rows]
    )


def everything_in(cache):
    """Return every array of a cache, to compare with another's."""
    return {
        name: cache.column(name).tolist()
        if name in ("paths", "labels", "groups")
        else cache.column(name).tobytes()
        for name in cache.header.arrays
    }


def flip_byte(path, at=None):
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if at is None else at] ^= 0x10
    path.write_bytes(data)


def launch(*arguments, **environment):
    line = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        line, cwd=CHECKOUT, env=os.environ | environment, capture_output=True, text=True
    )
