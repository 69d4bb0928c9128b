"""`audit`: pick target patches for a person to label; then estimate accuracy from their labels."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.classes import rename
from pipeline.errors import HistoshiftError, some, suggest
from pipeline.patches.decode import decode
from pipeline.patches.inputs import open_input
from pipeline.results import run_folder
from pipeline.results.contact_sheet import draw_sheet
from pipeline.results.intervals import Interval, share_interval, units_of
from pipeline.results.matching import match
from pipeline.results.run_folder import Run
from pipeline.runtime import outputs
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.progress import log
from pipeline.tables import write_table

OTHER = "other"  # for a patch that is of no class of the model's


@dataclass(frozen=True)
class Estimate:
    accuracy: float
    interval: Interval


@dataclass(frozen=True)
class Audit:
    labelled: int
    groups: int
    adapted: Estimate
    source_only: Estimate
    only_adapted_right: int
    only_source_only_right: int


def choose(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Draw at random. The sample owes nothing to the model, so it is as fair to source-only."""
    return np.random.default_rng(seed).permutation(rows)[:count]


def pick(
    run: PathLike,
    *,
    count: int = 100,
    seed: int = 0,
    images: PathLike | None = None,
    overwrite: bool = False,
) -> tuple[Path, Path, list[str]]:
    """Write a CSV to fill in and its contact sheet. Return their paths, and the labels to use.

    Neither shows a prediction, which would sway the person who labels them.
    """
    opened = Run.open(run)
    table, sheet = (
        opened.path / run_folder.AUDIT,
        (opened.path / run_folder.AUDIT).with_suffix(".png"),
    )
    for output in (table, sheet):
        outputs.refuse_existing(output, overwrite, Path.is_file)
    rows = choose(np.flatnonzero(opened.predictions().made), count, seed)
    target = opened.listing("target")
    pixels = _images(opened, target, rows, Path(images or opened.record.inputs["target"]))
    with outputs.whole_or_nothing(table) as blanks, outputs.whole_or_nothing(sheet) as picture:
        draw_sheet(picture, pixels)
        numbered = ((at, target["path"][row], "") for at, row in enumerate(rows, 1))
        write_table(blanks, ("number", "path", "label"), numbered)
    return table, sheet, list(dict.fromkeys([*opened.record.classes, OTHER]))


def estimate(run: PathLike, labels: PathLike) -> Audit:
    """Estimate the accuracy of the run's model, and of source-only, from the filled CSV."""
    opened, filled = Run.open(run), open_input(labels, names_only=True)
    record, target = opened.record, opened.listing("target")
    allowed = [*record.classes, OTHER]
    names = rename(filled.labels, record.class_map, allowed[::-1])
    places = match(filled.paths, record.roots["target"], target["path"], record.roots["target"])
    guesses = [
        opened.predictions(name).labels for name in (run_folder.PREDICTIONS, run_folder.SOURCE_ONLY)
    ]
    rows, truth = [], []
    for at, (row, name) in enumerate(zip(places, names, strict=True)):
        if row is None or not guesses[0][row]:
            raise HistoshiftError(
                f"{filled.describe(at)} is not a patch that {run} predicted. Give the CSV that "
                "`audit` wrote."
            )
        if name and name not in allowed:
            raise HistoshiftError(
                f"{filled.describe(at)} has the label '{name}'. {suggest(name, allowed)}"
            )
        if name:
            rows.append(row)
            truth.append(name)
    if not rows:
        raise HistoshiftError(
            f"{labels} has no labels yet. Fill its 'label' column with: {some(allowed, 12)}."
        )
    if blank := len(names) - len(rows):
        log.warning(
            f"{blank} rows have no label. If they are the hard ones, the estimates are too high."
        )

    groups = [target["group"][row] for row in rows]
    ours, theirs = (np.array([guess[row] for row in rows]) == np.array(truth) for guess in guesses)
    adapted, source_only = (
        Estimate(float(one.mean()), share_interval(one, units_of(groups))) for one in (ours, theirs)
    )
    return Audit(
        len(rows),
        len(set(groups) - {""}),
        adapted,
        source_only,
        int(sum(ours & ~theirs)),
        int(sum(theirs & ~ours)),
    )


def _images(
    run: Run, target: dict[str, list[str]], rows: np.ndarray, source: Path
) -> list[np.ndarray]:
    """Read the patches, each only if it is the very file that was predicted."""
    way_out = "Give --images the target's input, as it was when it was extracted."
    if not source.exists():
        raise HistoshiftError(f"The target's images are no longer at {source}. {way_out}")
    patches = open_input(source, names_only=True)
    places = match(
        target["path"], run.record.roots["target"], patches.paths, os.path.abspath(patches.root)
    )
    pixels = []
    for row in rows:
        patch = None if (place := places[row]) is None else decode(patches, place)
        if patch is None or patch.digest.hex() != target["digest"][row]:
            raise HistoshiftError(
                f"{target['path'][row]} is missing from {source}, or has changed. {way_out}"
            )
        pixels.append(patch.pixels)
    return pixels
