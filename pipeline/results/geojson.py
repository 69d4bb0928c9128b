"""A slide's predictions as tiles for QuPath."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pipeline.errors import HistoshiftError
from pipeline.results.palette import colours
from pipeline.results.predictions import Predictions
from pipeline.runtime.outputs import begins_with

# QuPath ignores members that it does not know. This one tells our files from people's annotations.
_START = '{"type": "FeatureCollection", "generator": "histoshift", "features": [\n'


def write_geojson(path: Path, predictions: Predictions, name: str, rows: Sequence[int]) -> None:
    """Write these rows, which are tiles of the slide `name` and have predictions."""
    assert predictions.xy is not None
    slide, classes = predictions.slides[name], predictions.classes
    if slide.in_microns:
        raise HistoshiftError(
            f"{name} has its coordinates in microns, and QuPath needs pixels. Give --mpp."
        )
    # A colon would make a subclass, which is what it meant if the label came from QuPath.
    kinds = [
        {"name": one, "color": colour}
        for one, colour in zip(classes, colours(len(classes)).tolist(), strict=True)
    ]
    width, height = (round(length, 2) for length in slide.tile)
    with path.open("w", encoding="utf-8") as file:
        file.write(_START)
        for at, row in enumerate(rows):
            x, y = (predictions.xy[row] - slide.bounds).tolist()
            chances = predictions.probabilities[row]
            ring = [[x, y], [x + width, y], [x + width, y + height], [x, y + height], [x, y]]
            numbers: dict[str, Any] = {
                f"p_{one}": round(p, 4) for one, p in zip(classes, chances.tolist(), strict=True)
            }
            feature = {
                "type": "Feature",
                "geometry": {"type": "Polygon", "coordinates": [ring]},
                "properties": {
                    "objectType": "tile",
                    "classification": kinds[chances.argmax()],
                    "measurements": {
                        "confidence": max(numbers.values()),
                        **numbers,
                        "unfamiliar": int(predictions.unfamiliar[row]),
                    },
                },
            }
            file.write((",\n" if at else "") + json.dumps(feature))
        file.write("\n]}\n")


def holds_our_tiles(path: Path) -> bool:
    return begins_with(path, _START)
