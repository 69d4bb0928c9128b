"""What the benchmarks share: their patches, their clock and their work folder."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median

import numpy as np
import timm
import torch
from safetensors.torch import save_file

from pipeline.patches.inputs import open_input
from pipeline.stages.convert import convert
from pipeline.tables import write_table

CHECKOUT = Path(__file__).parent.parent
WORK = CHECKOUT / "benchmarks" / "work"
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def hardware() -> str:
    processor = torch.cpu.get_capabilities().get("cpu_name", "unknown processor")
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    return f"{processor}, {torch.get_num_threads()} cores{gpu}, torch {torch.__version__}"


def shuffled_files(folder: Path, seed: int = 0) -> list[Path]:
    patches = open_input(folder)
    rows = np.random.default_rng(seed).permutation(len(patches))
    return [(patches.root / patches.paths[row]).resolve() for row in rows]


def linked_cohort(files: Sequence[Path], count: int, folder: Path) -> Path:
    """Return a manifest of `count` patches, linking to `files` as many times as that takes."""
    folder.mkdir(parents=True)
    names = [f"{row:07}{files[row % len(files)].suffix}" for row in range(count)]
    for row, name in enumerate(names):
        (folder / name).symlink_to(files[row % len(files)])
    rows = ((name, files[row % len(files)].parent.name) for row, name in enumerate(names))
    write_table(folder / "patches.csv", ["path", "label"], rows)
    return folder / "patches.csv"


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def take_turns(jobs: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Return the median of what each job reports. Turns expose all to the machine's drift alike."""
    results = [[job() for job in jobs.values()] for _ in range(rounds)]
    return dict(zip(jobs, map(median, zip(*results, strict=True)), strict=True))


def command(*arguments: object) -> tuple[float, float]:
    """Run a histoshift command. Return its seconds, and its peak resident memory in GB."""
    line = [sys.executable, str(CHECKOUT / "cli.py"), *map(str, arguments)]
    # A child's peak starts at its parent's size, so a small process stands between.
    done = subprocess.run(
        [sys.executable, "-S", "-c", _MEASURE, *line], capture_output=True, text=True
    )
    ended, time, peak = map(float, done.stdout.split())
    if ended:
        raise SystemExit(f"This failed: {' '.join(line)}\n{done.stderr}")
    return time, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def random_weights(name: str, path: Path) -> torch.nn.Module:
    """Save and return a model that needs no download, and takes as long as a trained one."""
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=0).eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d) and not layer.weight.any():
            layer.weight.data.fill_(0.2)  # timm starts each residual branch at zero
    save_file(model.state_dict(), path)
    return model


def synthetic_features(
    rows: int, width: int, seed: int, shift: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Six overlapping classes in 64 hidden dimensions. `shift` moves and bends them."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng(seed)
    centres, mixing = (
        0.45 * fixed.standard_normal((6, 64), "f"),
        fixed.standard_normal((64, width), "f") / 8,
    )
    bend = np.eye(64, dtype="f") + shift / 8 * fixed.standard_normal((64, 64), "f")
    labels = rng.integers(6, size=rows)
    hidden = (
        centres[labels] + rng.standard_normal((rows, 64), "f")
    ) @ bend + shift * fixed.standard_normal(64, "f")
    features = rng.random((rows, width), "f")
    features += hidden @ mixing
    return np.maximum(features, 0, out=features), labels


def synthetic_caches(folder: Path, rows: tuple[int, int], width: int) -> list[Path]:
    """Write a source's and a target's, by way of .npz files that stay beside them."""
    paths = [folder / f"{name}{count}.zarr" for name, count in zip("ab", rows, strict=True)]
    for at, (path, count) in enumerate(zip(paths, rows, strict=True)):
        features, labels = synthetic_features(count, width, seed=1 + at, shift=0.5 * at)
        np.savez(path.with_suffix(".npz"), features=features, labels=labels)
        convert(path.with_suffix(".npz"), path)
    return paths
