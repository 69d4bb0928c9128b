"""Delete, cut, zero and flip bytes across caches and runs. Each must be refused or read exactly."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from benchmarks import tiny
from benchmarks.faults import Fault, command, in_process
from pipeline.commands.printing import table
from pipeline.errors import HistoshiftError

KINDS = ("delete", "cut", "zero", "flip")
VERDICTS = ("refused", "read exactly")  # anything else is a failure


def stored_things(home: Path) -> list[Path]:
    tiny.write_inputs(home)
    for *arguments, name in [
        ("extract", home / "a", *tiny.ENCODING, "a.zarr"),
        ("extract", home / "slides", "--like", home / "a.zarr", "slides.h5"),
        ("extract", home / "b", *tiny.ENCODING, "b.h5"),
        ("adapt", home / "a.zarr", home / "b.h5", *tiny.TRAINING, "run"),
    ]:
        assert not (done := command([*arguments, "-o", home / name], home, Fault())).status, (
            done.text
        )
    return [home / name for name in ("a.zarr", "slides.h5", "run")]


def trials(path: Path, count: int, seed: int) -> Iterator[tuple[str, str]]:
    """Yield what was done to `path`, and the verdict. Each damage is then undone."""
    rng, expected = np.random.default_rng(seed), tiny.read_whole(path)
    files = sorted(one for one in [path, *path.rglob("*")] if one.is_file())
    for at in range(count):
        file, kind = (
            files[rng.integers(len(files))],
            KINDS[at % 4 if len(files) > 1 or not at else 1 + at % 3],
        )
        whole = file.read_bytes()
        # Half fall near the start, where a file describes itself.
        start = int(rng.integers(min(len(whole), 4096) if rng.random() < 0.5 else len(whole)))
        changed = bytearray(whole[:start] if kind == "cut" else whole)
        if kind == "zero":
            length = len(whole[start : start + 2 ** rng.integers(14)])
            changed[start : start + length] = bytes(length)
        elif kind == "flip":
            changed[start] ^= 1 << rng.integers(8)
        file.unlink()
        if kind != "delete":
            file.write_bytes(changed)
        found = in_process(_read, path, timeout=60)
        file.write_bytes(whole)
        verdict = {expected: "read exactly", None: "it crashed or hung"}.get(found, found)
        yield f"{kind} {file.relative_to(path.parent)} at {start}", verdict


def _read(path: Path) -> str:
    try:
        return tiny.read_whole(path)
    except HistoshiftError:
        return "refused"
    except Exception as error:
        return repr(error)


@click.command(help=__doc__)
@click.option("--cases", default=400, show_default=True, help="For each store, and for a run.")
@click.option("--seed", default=0, show_default=True)
def main(cases: int, seed: int) -> None:
    rows = []
    with TemporaryDirectory() as home:
        for path in stored_things(Path(home)):
            verdicts = Counter()
            for damage, verdict in trials(path, cases, seed):
                verdicts[verdict if verdict in VERDICTS else "failed"] += 1
                if verdict not in VERDICTS:
                    click.echo(f"{damage}: {verdict}", err=True)
            rows.append([path.name, *(verdicts[one] for one in (*VERDICTS, "failed"))])
    click.echo(table(["", *VERDICTS, "failed"], rows))
    raise SystemExit(any(row[-1] for row in rows))


if __name__ == "__main__":
    main()
