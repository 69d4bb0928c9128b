"""Time and memory below the stated limits, at one size and at ten times that. All is synthetic."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
from PIL import Image

from benchmarks import bench
from pipeline.commands.printing import table
from pipeline.patches.synthetic import LAB_A, draw_patch
from pipeline.tables import write_table


def image(folder: Path, pixels: int) -> list[object]:
    side, patch = int(pixels**0.5), draw_patch("tumour", LAB_A, np.random.default_rng(0))
    Image.fromarray(np.tile(patch, (32, 32, 1))[:side, :side]).save(folder / "a.tif")
    return ["normalize", folder / "a.tif", "-o", folder / "out"]


def archive(folder: Path, members: int) -> list[object]:
    with zipfile.ZipFile(folder / "a.zip", "w") as file:
        for at in range(members):
            file.writestr(f"class{at % 9}/{at}.png", b"")
    return ["info", folder / "a.zip"]


def manifest(folder: Path, rows: int) -> list[object]:
    (folder / "files").mkdir()
    for at in range(1000):  # each file is reached by many paths
        (folder / f"files/{at}.png").touch()
        (folder / str(at)).symlink_to("files")
    write_table(
        folder / "a.csv",
        ["path", "label"],
        ((f"{at // 1000}/{at % 1000}.png", at % 9) for at in range(rows)),
    )
    return ["info", folder / "a.csv"]


def classes(folder: Path, count: int) -> list[object]:
    rng, labels = np.random.default_rng(0), np.arange(5 * count) % count
    features = rng.normal(size=(count, 64))[labels] + rng.normal(0, 0.3, (len(labels), 64))
    np.savez(folder / "a.npz", features=features, labels=labels)
    np.savez(folder / "b.npz", features=features + 0.1)
    return ["adapt", folder / "a.npz", folder / "b.npz", "-o", folder / "run", "--epochs", 1]


def class_map(folder: Path, names: int) -> list[object]:
    (folder / "map.yaml").write_text("".join(f"name{at}: class{at % 9}\n" for at in range(names)))
    return [*image(folder, 10_000), "--set", f"classes.map={folder / 'map.yaml'}"]


CASES: dict[str, tuple[Callable[[Path, int], list[object]], int]] = {
    "pixels in a patch": (image, 4096**2 // 10),
    "files in a zip": (archive, 20_000),
    "rows in a manifest": (manifest, 20_000),
    "classes": (classes, 100),
    "names in a class map": (class_map, 1000),
}


@click.command(help=__doc__)
def main() -> None:
    rows = []
    for name, (make, size) in CASES.items():
        for count in (size, 10 * size):
            with TemporaryDirectory() as folder:
                seconds, peak = bench.command(*(line := make(Path(folder), count)))
            rows.append([name, line[0], f"{count:,}", f"{seconds:.1f}", f"{peak:.2f}"])
    click.echo(table(["", "command", "size", "seconds", "peak GB"], rows, words=2))


if __name__ == "__main__":
    main()
