"""Time every feature, through the command line and Python, at one size and at ten times that.

The patches are IMAGES, repeated as needed. The feature caches are synthetic.
"""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

import pipeline
from benchmarks import bench
from pipeline.commands.printing import table
from pipeline.stages.adapt import adapt
from pipeline.stages.compare import compare
from pipeline.stages.convert import convert
from pipeline.stages.evaluate import evaluate
from pipeline.stages.fine_tune import fine_tune
from pipeline.stages.info import info
from pipeline.stages.normalize import normalize
from pipeline.stages.predict import predict
from pipeline.stages.tsne import tsne

# A small encoder on small frames, so that the work around it shows.
SMALL = {"encoder.name": "resnet18.a1_in1k", "encoder.size": 64, "views.count": 1}
BRIEF = {"encoder.size": 32, "train.epochs": 1}
type Job = tuple[str, int, list[object], Callable[[], object]]


def flags(settings: dict) -> list[str]:
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def jobs(files: list[Path], patches: int, rows: int, home: Path) -> Iterator[Job]:
    """Yield each feature's name, size, command and call. All write below `home / "out"`."""
    out = home / "out"
    images = bench.linked_cohort(files, patches, home / "images").parent
    archive = shutil.make_archive(home / "images", "zip", images)
    few = bench.linked_cohort(files, patches // 10, home / "few")
    a, b = bench.synthetic_caches(home, (rows, rows // 2), 512)
    yield (
        "normalize",
        patches,
        ["normalize", images, "-o", out / "x"],
        partial(normalize, images, out / "x"),
    )
    for kind, source in {"a folder": images, "a zip": archive}.items():
        call = partial(pipeline.extract, source, out / "x.zarr", settings=SMALL)
        yield (
            f"extract, {kind}",
            patches,
            ["extract", source, "-o", out / "x.zarr", *flags(SMALL)],
            call,
        )
    line = [
        "adapt",
        "--end-to-end",
        few,
        few,
        "-o",
        out / "x",
        "--config",
        "paper",
        *flags(SMALL | BRIEF),
    ]
    yield (
        "adapt --end-to-end",
        patches // 10,
        line,
        partial(fine_tune, few, few, out / "x", config="paper", settings=SMALL | BRIEF),
    )
    yield (
        "adapt --from-cache",
        rows,
        ["adapt", a, b, "-o", out / "x"],
        partial(adapt, a, b, out / "x"),
    )
    run = (out / "x").rename(home / "run")
    yield (
        "predict",
        rows,
        ["predict", run, a, "-o", out / "x.csv"],
        partial(predict, run, a, out / "x.csv"),
    )
    yield "evaluate", rows // 2, ["evaluate", run], partial(evaluate, run)
    yield (
        "tsne --points 500",
        rows,
        ["tsne", run, "-o", out / "x.png", "--points", 500],
        partial(tsne, run, out / "x.png", points=500),
    )
    brief = {"train.epochs": 1, "network.discriminator": 128}
    line = [
        "compare",
        a,
        b,
        "-o",
        out / "x",
        "--methods",
        "source-only,dann",
        "--seeds",
        1,
        *flags(brief),
    ]
    yield (
        "compare",
        rows,
        line,
        partial(
            compare, a, b, out / "x", methods=["source-only", "dann"], seeds=[0], settings=brief
        ),
    )
    yield "convert", rows, ["convert", a, "-o", out / "x.h5"], partial(convert, a, out / "x.h5")
    yield "info", rows, ["info", a], partial(info, a)


@click.command(help=__doc__)
@click.argument("images", type=click.Path(exists=True, path_type=Path))
@click.option("--patches", default=1000, show_default=True, help="In the smaller input.")
@click.option("--rows", default=5000, show_default=True, help="In the smaller source cache.")
def main(images: Path, patches: int, rows: int) -> None:
    click.echo(f"{bench.hardware()}\n--help: {bench.command('--help')[0]:.2f} s")
    files, found = bench.shuffled_files(images), {}
    with TemporaryDirectory() as small, TemporaryDirectory() as large:
        homes = Path(small), Path(large)
        # A host's speed drifts, so a feature's two sizes run one straight after the other.
        for both in zip(
            jobs(files, patches, rows, homes[0]),
            jobs(files, 10 * patches, 10 * rows, homes[1]),
            strict=True,
        ):
            for home, (feature, size, line, call) in zip(homes, both, strict=True):
                shutil.rmtree(home / "out", ignore_errors=True)
                seconds, peak = bench.command(*line)
                shutil.rmtree(home / "out", ignore_errors=True)
                click.echo(f"{feature}, {size:,}: {seconds:.1f} s", err=True)
                found.setdefault(feature, []).append((size, seconds, bench.seconds(call), peak))
    formats = ("{:,}", "{:.2f}", "{:.2f}", "{:.2f}")
    lines = (
        [
            feature,
            *(f"{form} / {form}".format(*pair) for form, *pair in zip(formats, *both, strict=True)),
        ]
        for feature, both in found.items()
    )
    click.echo(table(["small / large", "rows", "command, s", "Python, s", "peak GB"], lines))


if __name__ == "__main__":
    main()
