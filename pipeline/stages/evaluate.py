"""`evaluate`: score a run's saved predictions."""

import os
from pathlib import Path

from pipeline.cache.reader import open_cache
from pipeline.cache.stores import names_cache
from pipeline.classes import rename
from pipeline.config import ConfigLike, Settings, load_config
from pipeline.errors import HistoshiftError, some
from pipeline.patches.inputs import open_input
from pipeline.results.matching import match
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
    target = opened.listing("target")
    own = record.roots["target"], target["path"], target["label"], target["group"]
    root, paths, names, groups = own if labels is None else _read_labels(Path(labels))
    if not any(names):
        raise HistoshiftError(
            f"{labels or f'The target of {run}'} has no labels. Give --labels class folders, "
            "a manifest with 'path' and 'label', or a cache made from either."
        )
    class_map = record.class_map | load_config(config, settings).classes.map
    names = rename(names, class_map, record.classes)
    places = match(predictions.paths, own[0], paths, root)
    made = predictions.made
    pairs = [
        (row, at) for row, at in enumerate(places) if at is not None and names[at] and made[row]
    ]
    if not pairs:
        raise HistoshiftError(
            f"No path in {labels} matches a predicted patch, such as {predictions.paths[0]}. "
            "Give the labels of the run's target."
        )
    if left := len(places) - len(pairs):
        log.warning(
            f"{left} of {len(places)} patches have no label or no prediction, and are not scored."
        )
    found = {names[at] for _, at in pairs}
    if unknown := sorted(found - set(record.classes)):
        state = f"The model knows {some(record.classes, 12)}, and not {some(unknown, 12)}"
        way_out = f"To match names, add --set 'classes.map={{{unknown[0]}: CLASS}}'."
        if len(unknown) == len(found):
            raise HistoshiftError(f"{state}. {way_out}")
        log.warning(f"{state}; those patches count as errors. {way_out}")
    group_of = dict(zip(target["path"], target["group"], strict=True))
    return score(
        [names[at] for _, at in pairs],
        predictions.probabilities[[row for row, _ in pairs]],
        record.classes,
        [groups[at] or group_of.get(predictions.paths[row], "") for row, at in pairs],
    )


def _read_labels(path: Path) -> tuple[str, list[str], list[str], list[str]]:
    """Return the root, paths, labels and groups of a cache or an input."""
    if names_cache(path):
        cache = open_cache(path)
        return cache.header.root, cache.paths, cache.labels or [], cache.groups or [""] * len(cache)
    patches = open_input(path, names_only=True)
    return os.path.abspath(patches.root), patches.paths, patches.labels, patches.groups
