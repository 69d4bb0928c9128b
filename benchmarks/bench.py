"""What the benchmarks share: their patches, their clock and their work folder."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median

import numpy as np
import torch

from pipeline.patches.inputs import open_input
from pipeline.tables import write_table

CHECKOUT = Path(__file__).parent.parent
WORK = CHECKOUT / "benchmarks" / "work"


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
    write_table(folder / "patches.csv", ["path"], ([name] for name in names))
    return folder / "patches.csv"


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def take_turns(jobs: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Return the median of what each job reports. Turns expose all to the machine's drift alike."""
    results = [[job() for job in jobs.values()] for _ in range(rounds)]
    return dict(zip(jobs, map(median, zip(*results, strict=True)), strict=True))


def command(*arguments: object) -> float:
    """Run a histoshift command, and return its peak resident memory in GB."""
    line = [sys.executable, str(CHECKOUT / "cli.py"), *map(str, arguments), "--quiet"]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(line)}")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
