"""A few patches of each class from a run's images, before and after normalisation."""

import numpy as np

from pipeline.classes import rename
from pipeline.results.predictions import Predictions
from pipeline.stages.originals import Originals
from pipeline.tables import rows_by_value

type Pairs = dict[str, list[tuple[np.ndarray, np.ndarray]]]  # by class
MOST_CLASSES = 24


def sample_pairs(
    originals: Originals, count: int, predictions: Predictions | None = None
) -> tuple[Pairs, bool]:
    """Also tell whether the classes are `predictions`, as they are where there are no labels."""
    record = originals.record
    names = rename(originals.listing.labels, record.class_map, record.classes)
    if predicted := not set(names) & set(record.classes):
        names = predictions.labels if predictions else names
    rows, rng = rows_by_value(names), np.random.default_rng(0)
    pairs = {
        name: originals.before_and_after(rng.permutation(rows.get(name, [])).tolist(), count)
        for name in record.classes[:MOST_CLASSES]
    }
    return {name: own for name, own in pairs.items() if own}, predicted
