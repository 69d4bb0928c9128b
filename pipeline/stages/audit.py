"""`audit`: pick target patches for a person to label; then estimate accuracy from their labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.classes import rename
from pipeline.errors import HistoshiftError, some, suggest
from pipeline.results import run_folder
from pipeline.results.contact_sheet import draw_sheet
from pipeline.results.intervals import Interval, share_interval, units_of
from pipeline.results.matching import match
from pipeline.results.run_folder import Run
from pipeline.runtime import outputs
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.progress import log
from pipeline.slides.records import axes, tile_key
from pipeline.stages.originals import Originals
from pipeline.tables import read_table, write_table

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
    originals, pixels = Originals(opened, "target", target, images), []
    for row in rows:
        if (found := originals.read(row)) is None:
            raise HistoshiftError(
                f"{target.keys[row]} is missing from {originals.place}, or has changed. Give "
                "--images the target's input, as it was when it was extracted."
            )
        pixels.append(found)
    with outputs.whole_or_nothing(table) as blanks, outputs.whole_or_nothing(sheet) as picture:
        draw_sheet(picture, pixels)
        corners = [[]] * len(rows) if target.xy is None else target.xy[rows].tolist()
        numbered = ((at + 1, target.paths[row], *corners[at], "") for at, row in enumerate(rows))
        write_table(
            blanks, ("number", "path", *axes(opened.record.target.slides), "label"), numbered
        )
    return table, sheet, list(dict.fromkeys([*opened.record.classes, OTHER]))


def estimate(run: PathLike, labels: PathLike) -> Audit:
    """Estimate the accuracy of the run's model, and of source-only, from the filled CSV."""
    opened = Run.open(run)
    record, target = opened.record, opened.listing("target")
    lines, keys, given = _read_filled(Path(labels))
    allowed = [*record.classes, OTHER]
    mapped = {old: new or OTHER for old, new in record.class_map.items()}
    names = rename(given, mapped, allowed[::-1])
    guesses = [
        opened.predictions(name).labels for name in (run_folder.PREDICTIONS, run_folder.SOURCE_ONLY)
    ]
    rows, truth = [], []
    for line, key, row, name in zip(
        lines,
        keys,
        match(keys, record.target.root, target.keys, record.target.root),
        names,
        strict=True,
    ):
        where = f"{key} (line {line} of {labels})"
        if row is None or not guesses[0][row]:
            raise HistoshiftError(
                f"{where} is listed twice, or is not a patch that {run} predicted. Give the CSV "
                "that `audit` wrote."
            )
        if name and name not in allowed:
            raise HistoshiftError(f"{where} has the label '{name}'. {suggest(name, allowed)}")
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

    groups = [target.groups[row] for row in rows]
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


def _read_filled(path: Path) -> tuple[list[int], list[str], list[str]]:
    """Return each row's line, key and label."""
    with path.open("rb") as file:
        rows = dict(read_table(file, path, ("path", "label", "x", "y")))
    names = [(row["path"].replace("\\", "/"), row["x"], row["y"]) for row in rows.values()]
    keys = [tile_key(name, x, y) if x else name for name, x, y in names]
    return list(rows), keys, [row["label"] for row in rows.values()]
