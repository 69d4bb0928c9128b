"""The three things that `predict` can write: a CSV file, a GeoJSON file, or a folder for slides."""

from pathlib import Path

from pipeline.errors import HistoshiftError
from pipeline.results import slide_folder
from pipeline.results.geojson import holds_our_tiles, write_geojson
from pipeline.results.predictions import FIRST_COLUMNS, Predictions
from pipeline.results.run_folder import PREDICTIONS
from pipeline.runtime.outputs import begins_with, whole_or_nothing
from pipeline.slides.records import Slides


def is_ours(path: Path) -> bool:
    """A folder is not, once it holds a file that the user added or saved from QuPath."""
    if written := slide_folder.files_written(path):
        return all(
            one.name in {*written, PREDICTIONS}
            and (one.suffix != ".geojson" or holds_our_tiles(one))
            for one in path.iterdir()
        )
    return begins_with(path, ",".join(FIRST_COLUMNS)) or holds_our_tiles(path)


def refuse_unfit(output: Path, slides: Slides) -> None:
    kind = output.suffix.lower()
    if kind != ".csv" and not slides:
        raise HistoshiftError(f"Predictions for patches are written as CSV. End {output} in .csv.")
    if kind == ".geojson" and len(slides) > 1:
        raise HistoshiftError(
            f"A GeoJSON file is for one slide, and there are {len(slides)}. Give -o a folder, "
            "which gets one for each."
        )
    if kind not in (".csv", ".geojson") and kind[1:].isalpha():
        raise HistoshiftError(f"End {output} in .csv or .geojson, or give a folder.")


def write(output: Path, predictions: Predictions, root: Path) -> None:
    with whole_or_nothing(output) as draft:
        match output.suffix.lower():
            case ".csv":
                predictions.write(draft)
            case ".geojson":
                [(name, rows)] = slide_folder.predicted_rows(predictions).items()
                write_geojson(draft, predictions, name, rows)
            case _:
                slide_folder.write_slide_folder(draft, predictions, root)
                predictions.write(draft / PREDICTIONS)
