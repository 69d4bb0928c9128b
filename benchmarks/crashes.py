"""Kill each command at seeded random points, press Ctrl-C, and fill its disk.

No partial output may pass as finished, and the same command must then give an unbroken run's.
"""

import shutil
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from benchmarks import tiny
from benchmarks.faults import Ended, Fault, command
from benchmarks.local_server import serving
from pipeline.commands.printing import table
from pipeline.errors import HistoshiftError


@dataclass(frozen=True)
class Job:
    output: str
    arguments: tuple[object, ...]
    before: tuple[object, ...] = ()  # a command that has run already

    def run(self, folder: Path, fault: Fault, arguments: tuple[object, ...] = ()) -> Ended:
        place = folder if self.arguments[0] == "fetch" else folder / self.output
        return command([*(arguments or self.arguments), "-o", place], folder, fault)

    def start(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if self.before:
            self.run(folder, Fault(), self.before)

    def result(self, folder: Path) -> str | None:
        """Return what the output holds, if it passes as finished."""
        try:
            return (
                tiny.read_whole(folder / self.output) if (folder / self.output).exists() else None
            )
        except HistoshiftError:
            return None


@contextmanager
def jobs(home: Path) -> Iterator[dict[str, Job]]:
    tiny.write_inputs(home)
    a, b = (("extract", home / name, *tiny.ENCODING) for name in "ab")
    slides = "extract", home / "slides", "--like", home / "a.zarr", "--precision", "fp32"
    for arguments, name in ((a, "a.zarr"), (b, "b.zarr"), (slides, "slides.zarr")):
        assert not (done := command([*arguments, "-o", home / name], home, Fault())).status, (
            done.text
        )
    end_to_end = "--end-to-end", home / "a", home / "b", "--config", "paper", *tiny.ENCODING
    with serving(np.random.default_rng(0).bytes(1 << 20), home / "catalogue.yaml", pause=0.002):
        yield {
            "normalize": Job("out", ("normalize", home / "a")),
            "extract, Zarr": Job("out.zarr", a),
            "extract, HDF5": Job("out.h5", a),
            "extract, a shard": Job("out.zarr", (*a, "--shard", "2/2"), (*a, "--shard", "1/2")),
            "extract, slides": Job("out.zarr", slides),
            "adapt": Job("run", ("adapt", home / "a.zarr", home / "b.zarr", *tiny.TRAINING)),
            "adapt, end to end": Job("run", ("adapt", *end_to_end, *tiny.TRAINING)),
            "convert": Job("out.h5", ("convert", home / "a.zarr")),
            "convert, to CLAM": Job("out", ("convert", home / "slides.zarr", "--layout", "clam")),
            "fetch": Job("tiny.zip", ("fetch", "tiny", "--catalogue", home / "catalogue.yaml")),
        }


def trials(
    job: Job, folder: Path, wanted: Mapping[str, int], seed: int, real_disk: bool = False
) -> Iterator[tuple[str, str]]:
    """Yield the kind of each fault that struck, and what then went wrong; "" if nothing did."""
    job.start(folder)
    start, whole = time.perf_counter(), job.run(folder, Fault())
    seconds, expected, rng = (
        time.perf_counter() - start,
        job.result(folder),
        np.random.default_rng(seed),
    )
    assert expected and not whole.status, whole.text
    for kind, count in wanted.items():
        while count:
            # Half strike at a use of a file, where most can go wrong; half at any moment.
            point = (
                {"event": int(rng.integers(whole.events)) + 1}
                if count % 2
                else {"seconds": rng.uniform(0, seconds)}
            )
            job.start(folder)
            if (
                ended := job.run(folder, fault := Fault(kind, **point, real_disk=real_disk))
            ).struck:
                count -= 1
                fault_text = _judge(job, folder, ended, expected)
                yield kind, fault_text and f"{fault}: {fault_text}"


def _judge(job: Job, folder: Path, ended: Ended, expected: str) -> str:
    # Python itself may note, as it exits, an object whose making Ctrl-C cut short.
    if ended.text.count("Traceback") > ended.text.count("Exception ignored"):
        return ended.text
    if (found := job.result(folder)) is None:
        if not ended.status:
            return "it reported success, with no output"
        if (again := job.run(folder, Fault())).status:
            return f"the same command then failed: {again.text}"
        found = job.result(folder)
    return "" if found == expected else "the output differs from an unbroken run's"


@click.command(help=__doc__)
@click.option("--kills", default=20, show_default=True, help="Of each command.")
@click.option("--others", default=4, show_default=True, help="Ctrl-Cs, and full disks, for each.")
@click.option(
    "--disk", type=Path, help="A small file system to fill. Without it, files get a size limit."
)
@click.option("--only", default="", help="The commands whose names have this text.")
@click.option("--seed", default=0, show_default=True)
def main(kills: int, others: int, disk: Path | None, only: str, seed: int) -> None:
    wanted, rows, failures = {"kill": kills, "interrupt": others, "full": others}, [], 0
    with (
        TemporaryDirectory() as home,
        TemporaryDirectory(dir=disk) as work,
        jobs(Path(home)) as found,
    ):
        for name in (name for name in found if only in name):
            survived = Counter()
            for kind, fault in trials(found[name], Path(work, "out"), wanted, seed, bool(disk)):
                survived[kind] += not fault
                if fault:
                    failures += 1
                    click.echo(f"{name}: {fault}", err=True)
            rows.append([name, *(f"{survived[kind]} of {count}" for kind, count in wanted.items())])
    click.echo(table(["survived", "kills", "Ctrl-C", "full disk"], rows))
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()
