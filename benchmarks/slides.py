"""A 50,000 px slide, assembled from a task's target patches: its map, speed and memory.

TASK is a folder with source.csv and target-full.csv.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import openslide
import timm
from PIL import Image

import pipeline
from benchmarks import bench, usual_loop
from benchmarks.mosaic import write_mosaic
from pipeline.commands.printing import table
from pipeline.patches.decode import decode
from pipeline.patches.inputs import open_input
from pipeline.runtime.device import choose_device
from pipeline.stages.adapt import adapt

SIDE, CELLS, ENCODER = 224, 224, "resnet50.tv_in1k"


def lay_out(task: Path, count: int) -> dict[tuple[int, int], tuple[str, np.ndarray]]:
    """Give each class an island of its patches, repeated as needed, far from the others."""
    patches, cells = open_input(task / "target-full.csv"), {}
    classes = sorted(set(patches.labels))
    side = round((count / len(classes)) ** 0.5)
    for k, name in enumerate(classes):
        own = [row for row, label in enumerate(patches.labels) if label == name]
        for at, (row, column) in enumerate(np.ndindex(side, side)):
            pixels = np.array(
                Image.fromarray(decode(patches, own[at % len(own)]).pixels).resize((SIDE, SIDE))
            )
            cells[10 + 70 * (k // 3) + row, 10 + 70 * (k % 3) + column] = name, pixels
    return cells


@click.command(help=__doc__)
@click.argument("task", type=click.Path(exists=True, path_type=Path))
@click.option("--tiles", default=2000, show_default=True)
@click.option("--rounds", default=3, show_default=True)
def main(task: Path, tiles: int, rounds: int) -> None:
    click.echo(bench.hardware())
    cells = lay_out(task, tiles)
    with TemporaryDirectory() as name:
        folder = Path(name)
        slide = write_mosaic(
            folder / "slide.tif",
            {place: one[1] for place, one in cells.items()},
            (CELLS, CELLS),
            0.5,
            (8, 32),
        )
        (folder / "patches").mkdir()
        for (row, column), (_, pixels) in cells.items():
            Image.fromarray(pixels).save(folder / f"patches/{row}-{column}.png", compress_level=1)
        source = pipeline.extract(task / "source.csv", folder / "a.zarr", encoder=ENCODER, views=4)
        if source.header.tile.side != SIDE:
            raise SystemExit(f"Choose a task whose source has patches of {SIDE} px.")
        peaks = {}

        def extract(kind: str, path: Path) -> float:
            output = "-o", folder / f"{kind}.zarr", "--overwrite"
            seconds, peak = bench.command("extract", path, *output, "--like", source.path)
            peaks[kind] = max(peak, peaks.get(kind, 0))
            return seconds

        inputs = {"slide": slide, "folder": folder / "patches"}
        times = bench.take_turns({one[0]: partial(extract, *one) for one in inputs.items()}, rounds)
        made = adapt(source.path, folder / "slide.zarr", folder / "run")[1]
        handle, model = (
            openslide.OpenSlide(slide),
            timm.create_model(ENCODER, pretrained=True, num_classes=0).eval(),
        )
        regions = usual_loop.Images(
            made.xy[: usual_loop.CLAM_BATCH].tolist(),
            lambda xy: handle.read_region(xy, 0, (SIDE, SIDE)),
        )
        loop = usual_loop.rate(
            model.to(choose_device()), regions, usual_loop.CLAM_BATCH, choose_device()
        )

    found = {
        (y // SIDE, x // SIDE): label
        for (x, y), label in zip(made.xy.tolist(), made.labels, strict=True)
    }
    right = np.mean([found.get(place) == label for place, (label, _) in cells.items()])
    click.echo(
        f"{len(found.keys() & cells.keys())} of {len(cells)} tissue tiles were found, and "
        f"{len(found.keys() - cells.keys())} others. {right:.1%} have their class."
    )
    rates = {
        "slide": len(found) / times["slide"],
        "folder": len(cells) / times["folder"],
        "a loop like CLAM's": loop,
    }
    rows = (
        [
            kind,
            f"{rate:.1f}",
            f"{rates['slide'] / rate:.2f}x",
            f"{peaks[kind]:.2f}" if kind in peaks else "",
        ]
        for kind, rate in rates.items()
    )
    click.echo(table(["", "tiles a second", "the slide is", "peak GB"], rows))


if __name__ == "__main__":
    main()
