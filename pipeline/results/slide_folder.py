"""The folder of results for slides: GeoJSON and maps for each, and two tables for all."""

from pathlib import Path

import numpy as np

from pipeline.results.geojson import write_geojson
from pipeline.results.predictions import Predictions
from pipeline.results.slide_maps import draw_maps
from pipeline.runtime.outputs import begins_with
from pipeline.slides.names import file_stems
from pipeline.tables import read_table, rows_by_value, write_table

STATUS, AREAS = "slides.csv", "areas.csv"
STATUS_COLUMNS = ("slide", "status", "reason", "tiles", "files")
_TILES, _MAPS = ".geojson", (".classes.png", ".confidence.png")


def predicted_rows(predictions: Predictions) -> dict[str, list[int]]:
    """List each slide's tiles that have a prediction."""
    made, rows = predictions.made, rows_by_value(predictions.paths)
    return {name: [row for row in rows.get(name, ()) if made[row]] for name in predictions.slides}


def files_written(folder: Path) -> set[str]:
    """Name what `write_slide_folder` may have put in `folder`: nothing, if it was never there."""
    if not begins_with(table := folder / STATUS, ",".join(STATUS_COLUMNS)):
        return set()
    with table.open("rb") as file:
        stems = [row["files"] for _, row in read_table(file, table, STATUS_COLUMNS)]
    return {STATUS, AREAS, *(stem + end for stem in stems if stem for end in (_TILES, *_MAPS))}


def write_slide_folder(folder: Path, predictions: Predictions, root: Path) -> None:
    """`root` is where the slides' paths start."""
    folder.mkdir(exist_ok=True)
    stems, statuses, areas = file_stems(predictions.slides), [], []
    for name, rows in predicted_rows(predictions).items():
        slide, stem = predictions.slides[name], stems[name]
        statuses.append((name, slide.status, slide.reason, len(rows), stem if rows else ""))
        if not rows:
            continue
        if not slide.in_microns:
            write_geojson(folder / (stem + _TILES), predictions, name, rows)
        maps = draw_maps(predictions, name, rows, root / name)
        for end, picture in zip(_MAPS, maps, strict=True):
            picture.save(folder / (stem + end), compress_level=2)
        scale = (1, 1) if slide.in_microns else slide.mpp
        tile_area = scale and np.prod([*slide.tile, *scale]) / 1e6
        counts = np.bincount(
            predictions.probabilities[rows].argmax(1), minlength=len(predictions.classes)
        )
        areas += [
            (
                name,
                one,
                count,
                f"{count * tile_area:.4f}" if tile_area else "",
                f"{count / len(rows):.4f}",
            )
            for one, count in zip(predictions.classes, counts.tolist(), strict=True)
        ]
    write_table(folder / AREAS, ("slide", "class", "tiles", "area_mm2", "share"), areas)
    write_table(folder / STATUS, STATUS_COLUMNS, statuses)
