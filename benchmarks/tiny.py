"""Tiny synthetic inputs for the crash and damage trials, and what each kind of output holds."""

import hashlib
from pathlib import Path

import numpy as np

from benchmarks.mosaic import write_mosaic
from pipeline.cache.reader import open_cache
from pipeline.cache.stores import names_cache
from pipeline.patches.synthetic import CLASSES, LAB_A, LAB_B, draw_patch, write_cohort
from pipeline.results.run_folder import Run

ENCODING = (
    "--encoder",
    "resnet18.a1_in1k",
    "--precision",
    "fp32",
    "--views",
    1,
    "--set",
    "encoder.size=32",
    "--set",
    "encoder.stages=[4]",
)
TRAINING = (
    "--epochs",
    3,
    "--set",
    "train.batch_size=8",
    "--set",
    "train.min_epoch_steps=2",
    "--set",
    "network.discriminator=8",
    "--set",
    "network.bottleneck=8",
)


def write_inputs(folder: Path) -> None:
    """Write the labs `a` and `b`, and a folder of two `slides`."""
    write_cohort(folder / "a", LAB_A, 4, seed=1, size=64)
    write_cohort(folder / "b", LAB_B, 4, seed=2, size=64)
    rng = np.random.default_rng(0)
    for name in ("one", "two"):
        cells = {
            (1 + at // 4, 1 + at % 4): draw_patch(CLASSES[at % 4], LAB_B, rng, 64)
            for at in range(8)
        }
        write_mosaic(folder / "slides" / f"{name}.tif", cells, (4, 17), 0.5)


def read_whole(path: Path) -> str:
    """Return a hash of all that a finished output holds. Raise HistoshiftError if it is refused."""
    if names_cache(path):
        cache = open_cache(path)
        parts = [
            cache.spec.model_dump_json(),
            *(cache.column(name).tolist() for name in cache.header.arrays),
        ]
    elif path.name == "run":
        (run := Run.open(path)).verify()
        parts = [run.record.sha256, run.record.classes, run.record.spec, run.record.trust]
    else:
        parts = [
            (one.relative_to(path), one.read_bytes())
            for one in sorted([path, *path.rglob("*")])
            if one.is_file()
        ]
    return hashlib.sha256(repr(parts).encode()).hexdigest()
