"""Two caches, checked against each other and loaded for training."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np

from pipeline.cache.reader import FeatureCache
from pipeline.classes import classes_in, source_labels
from pipeline.config import Config
from pipeline.errors import HistoshiftError, some
from pipeline.learn.problem import Problem, Source
from pipeline.learn.signals import held_out_accuracy
from pipeline.results.intervals import units_of
from pipeline.runtime.progress import log


@dataclass(frozen=True)
class Cohorts:
    source: FeatureCache
    target: FeatureCache
    classes: list[str]
    stages: tuple[int, ...]
    kept: np.ndarray  # marks the source's rows in `labelled`; `unlabelled` has the readable ones
    labelled: Source
    unlabelled: np.ndarray

    @classmethod
    def load(
        cls, source: FeatureCache, target: FeatureCache, config: Config, scratch: Path
    ) -> Self:
        """Features too large for memory go to a temporary file in the folder `scratch`."""
        way_out = f"Extract the target with --like {source.path}."
        if source.spec.is_foreign or target.spec.is_foreign:
            way_out = "Make both with one encoder. `convert --encoder NAME` states which it was."
        source.spec.require_same(target.spec, (source.path, target.path), way_out)
        stages = source.spec.among(config.network.stages)
        target.require_width(stages, source.width(stages), source.path)

        rows, given = np.flatnonzero(source.readable).tolist(), source.labels or [""] * len(source)
        labels = source_labels(
            [given[row] for row in rows],
            config.classes.map,
            source.path,
            lambda at: source.keys[rows[at]],
            tiles=bool(source.header.slides),
        )
        classes, kept = classes_in(labels), source.readable
        kept[rows] = [bool(label) for label in labels]
        if left := len(rows) - kept.sum():
            log.info(f"{left:,} source rows have no class to learn, and are left out.")
        number = {name: k for k, name in enumerate(classes)}
        numbers = np.array([number[label] for label in labels if label])
        labelled = Source.of(_features(source, stages, kept, scratch), numbers, config)
        return cls(
            source,
            target,
            classes,
            stages,
            kept,
            labelled,
            _features(target, stages, target.readable, scratch),
        )

    def problem(self, config: Config) -> Problem:
        return Problem(self.labelled, self.unlabelled, config)

    @cached_property
    def held_out_accuracy(self) -> float:
        groups = list(compress(self.source.groups or [""] * len(self.source), self.kept))
        return held_out_accuracy(self.labelled, units_of(groups))

    @cached_property
    def fingerprint(self) -> str:
        """Name the images, labels and stage one behind both caches."""
        digest = hashlib.sha256()
        for cache in (self.source, self.target):
            digest.update(
                cache.header.model_dump_json(
                    include={"spec", "listing", "stains", "views"}
                ).encode()
            )
            digest.update(cache.digests.tobytes())
        return digest.hexdigest()

    def report_overlap(self) -> None:
        source, target = self.source, self.target
        seen = {digest.tobytes() for digest in source.digests[self.kept]}
        if twice := [row for row, digest in enumerate(target.digests) if digest.tobytes() in seen]:
            log.warning(
                f"{len(twice)} target images are in the source too, which inflates scores: "
                f"{some((target.keys[row] for row in twice), 3)}."
            )
        if groups := sorted({*(source.groups or ())} & {*(target.groups or ())} - {""}):
            log.warning(
                f"Both domains have the groups {some(groups)}. If they are the same slides or "
                "patients, that inflates scores."
            )


def _features(
    cache: FeatureCache, stages: tuple[int, ...], keep: np.ndarray, scratch: Path
) -> np.ndarray:
    if not keep.any():
        raise HistoshiftError(f"{cache.path} has no readable patches. Extract it again.")
    features = cache.read(stages, cache.header.views, keep, scratch)
    if not (finite := np.isfinite(features.sum((1, 2)))).all():
        name = cache.keys[int(np.flatnonzero(keep)[finite.argmin()])]
        raise HistoshiftError(
            f"{name} has features that are not finite. Extract {cache.path} again."
        )
    return features
