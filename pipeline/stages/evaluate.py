"""`evaluate`: score a run's saved predictions."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from pipeline.cache.reader import open_cache
from pipeline.cache.stores import names_cache
from pipeline.classes import rename
from pipeline.config import ConfigLike, Settings, load_config
from pipeline.errors import HistoshiftError, some
from pipeline.patches.inputs import open_input
from pipeline.results.metrics import Scores, score
from pipeline.results.run_folder import Run
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.progress import log


def evaluate(
    run: PathLike,
    labels: PathLike | None = None,
    *,
    config: ConfigLike = "default",
    settings: Settings | None = None,
) -> Scores:
    """Score against `labels`, an input or a cache; or against those that the target came with."""
    opened = Run.open(run)
    record, predictions = opened.record, opened.predictions()
    if labels is None:
        target = opened.listing("target")
        root, paths, names = record.roots["target"], target["path"], target["label"]
    else:
        root, paths, names = _read_labels(Path(labels))
    if not any(names):
        raise HistoshiftError(
            f"{labels or f'The target of {run}'} has no labels. Give --labels class folders, "
            "a manifest with 'path' and 'label', or a cache made from either."
        )
    class_map = record.class_map | load_config(config, settings).classes.map
    names = rename(names, class_map, record.classes)
    truth = match(predictions.paths, record.roots["target"], paths, root, names)
    pairs = [pair for pair in zip(truth, predictions.labels, strict=True) if all(pair)]
    if not pairs:
        raise HistoshiftError(
            f"No path in {labels} matches a predicted patch, such as {predictions.paths[0]}. "
            "Give the labels of the run's target."
        )
    if left := len(truth) - len(pairs):
        log.warning(
            f"{left} of {len(truth)} patches have no label or no prediction, and are not scored."
        )
    found = {label for label, _ in pairs}
    if unknown := sorted(found - set(record.classes)):
        state = f"The model knows {some(record.classes, 12)}, and not {some(unknown, 12)}"
        way_out = f"To match names, add --set 'classes.map={{{unknown[0]}: CLASS}}'."
        if len(unknown) == len(found):
            raise HistoshiftError(f"{state}. {way_out}")
        log.warning(f"{state}; those patches count as errors. {way_out}")
    return score([label for label, _ in pairs], [guess for _, guess in pairs], record.classes)


def match(
    wanted: Sequence[str], wanted_root: str, paths: Sequence[str], root: str, labels: Sequence[str]
) -> list[str]:
    """Give each wanted path its label, or "".

    Paths are compared by where they lead; or else as written; or else by file name, where that
    is unique. Rows are never paired by position.
    """
    ways: list[Callable[[str, str], str]] = [
        lambda start, path: os.path.normpath(os.path.join(start, path)),
        lambda _, path: os.path.normpath(path),
        lambda _, path: os.path.basename(path),
    ]
    for key in ways:
        ours, theirs = (
            [key(wanted_root, path) for path in wanted],
            [key(root, path) for path in paths],
        )
        repeated = {
            name for side in (ours, theirs) for name, uses in Counter(side).items() if uses > 1
        }
        known = {
            name: label for name, label in zip(theirs, labels, strict=True) if name not in repeated
        }
        if any(name in known for name in ours):
            return [known.get(name, "") for name in ours]
    return [""] * len(wanted)


def _read_labels(path: Path) -> tuple[str, list[str], list[str]]:
    if names_cache(path):
        cache = open_cache(path)
        return cache.header.root, cache.paths, cache.labels or []
    patches = open_input(path, names_only=True)
    return os.path.abspath(patches.root), patches.paths, patches.labels
