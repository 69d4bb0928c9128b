"""Run the GPU tests and benchmarks. Their tissue is synthetic and their weights random, so
nothing is downloaded."""

import subprocess
import sys

import torch

from benchmarks import bench

STEPS = [
    ["pytest", "-m", "cuda", "tests/runtime/test_cuda.py"],
    ["benchmarks.extract", "--patches", "200000", "--loop-patches", "20480"],
    ["benchmarks.adapt"],
    ["benchmarks.fine_tune", "--encoder", "resnet152", "--steps", "10"],
]

if __name__ == "__main__":
    if not torch.cuda.is_available():
        raise SystemExit("There is no GPU here.")
    statuses = [
        subprocess.call([sys.executable, "-m", *step], cwd=bench.CHECKOUT) for step in STEPS
    ]
    raise SystemExit(any(statuses))
