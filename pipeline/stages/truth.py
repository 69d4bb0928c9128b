"""The labels that a run's target is scored against. Training is over before any is read."""

import os
from dataclasses import dataclass
from pathlib import Path

from pipeline.cache.reader import open_cache
from pipeline.cache.stores import names_cache
from pipeline.classes import ClassMap, refuse_too_many, rename
from pipeline.errors import HistoshiftError, some
from pipeline.patches.inputs import list_files
from pipeline.results.matching import match
from pipeline.results.run_folder import Listing, Run
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.progress import log
from pipeline.slides.names import stem_of


@dataclass(frozen=True)
class Truth:
    labels: list[str]  # for each of the target's rows; "" where there is none
    groups: list[str]


def target_truth(
    run: Run, target: Listing, source: PathLike | None, class_map: ClassMap | None = None
) -> Truth:
    """Take the labels in `source`, or else those that the target came with."""
    record = run.record
    labels, groups = (
        (target.labels, target.groups) if source is None else _read(Path(source), run, target)
    )
    names = rename(labels, {**record.class_map, **(class_map or {})}, record.classes)
    if not any(names):
        raise HistoshiftError(
            f"{source or f'The target of {run.path}'} has no labels. Give --labels class folders, "
            "a manifest with 'path' and 'label', or a cache made from either."
        )
    found = set(names) - {""}
    refuse_too_many(len(found), source or run.path)
    if unknown := sorted(found - set(record.classes)):
        state = f"The model knows {some(record.classes, 12)}, and not {some(unknown, 12)}"
        way_out = f"To match names, add --set 'classes.map={{{unknown[0]}: CLASS}}'."
        if len(unknown) == len(found):
            raise HistoshiftError(f"{state}. {way_out}")
        log.warning(f"{state}; those patches count as errors. {way_out}")
    return Truth(names, [given or own for given, own in zip(groups, target.groups, strict=True)])


def _read(path: Path, run: Run, target: Listing) -> tuple[list[str], list[str]]:
    if names_cache(path):
        cache, wanted = open_cache(path), target.keys
        blank = [""] * len(cache)
        root, keys, labels, groups = (
            cache.header.root,
            cache.keys,
            cache.labels or blank,
            cache.groups or blank,
        )
    elif target.xy is not None:
        return _of_tiles(path, run, target)
    else:
        files, wanted = list_files(path, names_only=True), target.paths
        root, keys, labels, groups = (
            os.path.abspath(files.root),
            files.paths,
            files.labels,
            files.groups,
        )
    places = match(wanted, run.record.target.root, keys, root)
    if all(at is None for at in places):
        raise HistoshiftError(
            f"No path in {path} matches a predicted patch, such as {wanted[0]}. Give the labels of "
            "the run's target."
        )
    return ["" if at is None else labels[at] for at in places], [
        "" if at is None else groups[at] for at in places
    ]


def _of_tiles(path: Path, run: Run, target: Listing) -> tuple[list[str], list[str]]:
    """Take a table, annotations, or the slides that annotations lie beside."""
    from pipeline.slides.labels import tile_labels

    assert target.xy is not None
    is_slide = path.is_file() and stem_of(path.name) != path.name
    return tile_labels(
        path.parent if is_slide else path, run.record.target.slides, target.paths, target.xy
    )
