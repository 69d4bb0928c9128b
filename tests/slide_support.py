"""Small synthetic slides, and QuPath's annotations for them."""

import json

import numpy as np

from benchmarks.mosaic import write_mosaic
from pipeline.patches.synthetic import CLASSES, LAB_B, draw_patch

SIDE, SHAPE = 96, (12, 13)


def layout(classes=CLASSES):
    """Give each of some cells a class: a row of five for each."""
    return {(2 + 2 * at, column): name for at, name in enumerate(classes) for column in range(3, 8)}


def drawn(cells, lab=LAB_B, seed=0):
    rng = np.random.default_rng(seed)
    return {place: draw_patch(name, lab, rng, SIDE) for place, name in cells.items()}


def write_slide(path, classes=CLASSES, mpp=0.5, extra=None, **options):
    return write_mosaic(path, drawn(layout(classes), **options) | (extra or {}), SHAPE, mpp)


def ring(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def feature(classification, *rings, **properties):
    return {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": list(rings)},
        "properties": {"objectType": "annotation", "classification": classification, **properties},
    }


def annotate(slide, classes=CLASSES):
    """Outline the first four cells of each row, and leave the fifth unlabelled."""
    features = [
        feature(
            {"name": name, "color": [0, 0, 0]},
            ring(3 * SIDE, top := (2 + 2 * at) * SIDE, 7 * SIDE, top + SIDE),
        )
        for at, name in enumerate(classes)
    ]
    slide.with_suffix(".geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    return slide


def cell_of(row):
    return int(row["y"]) // SIDE, int(row["x"]) // SIDE
