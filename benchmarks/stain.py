"""Vahadane fitted for each patch: speed beside tiatoolbox, and distance from StainTools."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import staintools
import torch
from PIL import Image

import pipeline
from benchmarks import bench
from pipeline.commands.printing import table
from pipeline.stain.cohort import tissue_of


def peer_environment() -> Path:
    """Install tiatoolbox apart, since it pins older libraries."""
    python = bench.WORK / "tiatoolbox" / "bin" / "python"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, python.parents[1]], check=True)
    install = ["pip", "install", "--compile-bytecode", "--python", python, "tiatoolbox"]
    subprocess.run([*uv, *install], check=True)
    return python


def time_peer(python: Path, arrays: list[Path], threads: int) -> float:
    environment = {name: value for name, value in os.environ.items() if "OPENBLAS" not in name}
    script = Path(__file__).with_name("tiatoolbox_peer.py")
    done = subprocess.run(
        [python, "-P", script, *arrays],
        env=environment | {"OMP_NUM_THREADS": str(threads)},
        capture_output=True,
        check=True,
    )
    return float(done.stdout.split()[-1])


def time_ours(normalizer: pipeline.StainNormalizer, patches: np.ndarray, threads: int) -> float:
    torch.set_num_threads(threads)
    normalizer.transform(patches[:1])
    return bench.seconds(lambda: normalizer.transform(patches))


@click.command(help=__doc__)
@click.argument("images", type=click.Path(exists=True, path_type=Path))
@click.option("--patches", "count", default=256, show_default=True)
@click.option("--compared", default=100, show_default=True, help="Patches given to StainTools.")
@click.option("--rounds", default=3, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(images: Path, count: int, compared: int, rounds: int, seed: int) -> None:
    click.echo(bench.hardware())
    found = []
    for file in bench.shuffled_files(images, seed):
        pixels = np.array(Image.open(file).convert("RGB").resize((224, 224)))
        if tissue_of(pixels) is not None:  # the peers raise an error on glass
            found.append(pixels)
        if len(found) > count:
            break
    reference, patches = found[0], np.stack(found[1:])
    ours = pipeline.StainNormalizer(scope="patch", device="cpu").fit(reference)

    python, cores = peer_environment(), torch.get_num_threads()
    with TemporaryDirectory() as folder:
        arrays = [Path(folder, "reference.npy"), Path(folder, "patches.npy")]
        np.save(arrays[0], reference)
        np.save(arrays[1], patches)
        jobs = {}
        for threads in sorted({1, cores}):
            jobs[f"tiatoolbox, threads: {threads}"] = partial(time_peer, python, arrays, threads)
            jobs[f"histoshift, threads: {threads}"] = partial(time_ours, ours, patches, threads)
        times = bench.take_turns(jobs, rounds)
    best = min(time for name, time in times.items() if name.startswith("tiatoolbox"))
    rows = [
        (name, f"{1e3 * t / len(patches):.2f}", f"{best / t:.1f}x") for name, t in times.items()
    ]
    click.echo(table(["", "ms a patch", "against tiatoolbox's best"], rows))

    oracle = staintools.StainNormalizer("vahadane")
    oracle.fit(reference.copy())
    theirs = np.stack([oracle.transform(patch.copy()) for patch in patches[:compared]])
    gaps = np.abs(ours.transform(patches[:compared]) - theirs.astype(float)).mean((1, 2, 3))
    # StainTools stains the glass between fat cells. We leave it clear, on purpose.
    glassy = (patches[:compared].min(-1) >= 220).mean((1, 2)) > 0.5
    for kind, own in {"mostly tissue": gaps[~glassy], "mostly glass": gaps[glassy]}.items():
        if len(own):
            click.echo(
                f"Grey levels from StainTools, over {len(own)} patches of {kind}: "
                f"mean {own.mean():.2f}, median {np.median(own):.2f}, worst {own.max():.1f}"
            )


if __name__ == "__main__":
    main()
