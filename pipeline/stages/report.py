"""`report`: a run as one HTML file that needs no network."""

import base64
import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from pipeline.errors import HistoshiftError
from pipeline.results import curve_figure, run_folder
from pipeline.results.metrics import SCORE_NAMES, Scores
from pipeline.results.palette import colours
from pipeline.results.predictions import Predictions
from pipeline.results.run_folder import DOMAINS, Domain, Run
from pipeline.results.slide_folder import predicted_rows
from pipeline.results.slide_maps import draw_maps
from pipeline.runtime import outputs
from pipeline.runtime.outputs import PathLike
from pipeline.stages.embedded import Embedded
from pipeline.stages.evaluate import score_against
from pipeline.stages.originals import Originals
from pipeline.stages.samples import MOST_CLASSES, sample_pairs
from pipeline.stages.truth import target_truth

# These keep the page under 10 MB, however large the run.
POINTS = 250  # of each domain
EXTREMES, SAMPLES, MAPPED_SLIDES, LISTED_ROWS = 6, 2, 8, 200
_THUMBNAIL, _MAP = 96, 720
_MARK = "<!doctype html>\n<!-- histoshift report -->"


def report(
    run: PathLike,
    output: PathLike | None = None,
    *,
    labels: PathLike | None = None,
    overwrite: bool = False,
) -> Path:
    """Write the report again, with scores against `labels` if they are given."""
    opened = Run.open(run)
    page = Path(output or opened.path / run_folder.REPORT)
    outputs.refuse_existing(page, overwrite, lambda path: outputs.begins_with(path, _MARK))
    text = render(opened, labels)
    with outputs.whole_or_nothing(page) as draft:
        draft.write_text(text, encoding="utf-8")
    return page


def render(run: Run, labels: PathLike | None = None) -> str:
    record, embedded, predictions = run.record, Embedded(run), run.predictions()
    originals = {domain: Originals(run, domain, embedded.listings[domain]) for domain in DOMAINS}
    samples = {domain: sample_pairs(one, SAMPLES, predictions) for domain, one in originals.items()}
    pages = Environment(
        loader=PackageLoader("pipeline.results"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    pages.filters |= {"jpeg": _jpeg, "percent": "{:.1%}".format, "count": "{:,}".format}
    hues = {
        name: f"#{bytes(hue).hex()}"
        for name, hue in zip(record.classes, colours(len(record.classes)), strict=True)
    }
    return pages.get_template("report.html").render(
        record=record,
        hues=hues,
        counts=predictions.counts(),
        samples=samples,
        tsne=_tsne(embedded, originals),
        extremes=_extremes(predictions, originals["target"]),
        maps=_maps(predictions, Path(record.target.root)),
        curves=_curves(run.history()),
        scores=_scores(embedded, predictions, labels),
        score_names=SCORE_NAMES,
        most_classes=MOST_CLASSES,
        listed_rows=LISTED_ROWS,
    )


def _address(kind: str, save: Callable[[io.BytesIO], object]) -> str:
    save(stream := io.BytesIO())
    return f"data:image/{kind};base64,{base64.b64encode(stream.getvalue()).decode()}"


def _jpeg(picture: np.ndarray | Image.Image, side: int = _THUMBNAIL) -> str:
    image = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture.copy()
    image.thumbnail((side, side))
    return _address("jpeg", lambda stream: image.save(stream, "JPEG", quality=75))


def _thumbnail(originals: Originals, row: int) -> str:
    pixels = originals.read(row)
    return "" if pixels is None else _jpeg(pixels)


def _tsne(embedded: Embedded, originals: dict[Domain, Originals]) -> dict[str, Any]:
    layout = embedded.both_domains(POINTS, seed=0, iterations=500)
    spread = np.ptp(layout.xy, axis=0).clip(1e-9)
    places = (15 + (layout.xy - layout.xy.min(0)) / spread * (770, 530)).round(1).tolist()
    dots = [
        {
            "dot": dot,
            "name": name,
            "x": x,
            "y": y,
            "image": _thumbnail(originals[dot.domain], dot.row),
        }
        for dot, name, (x, y) in zip(layout.dots, layout.points.names, places, strict=True)
    ]
    return {"dots": dots, "note": layout.note}


def _extremes(
    predictions: Predictions, originals: Originals
) -> dict[str, list[list[dict[str, Any]]]]:
    """Give each class its surest patches, and its least sure."""
    confidence, guesses = predictions.probabilities.max(1), predictions.probabilities.argmax(1)

    def shown(rows: np.ndarray) -> list[dict[str, Any]]:
        images = ((row, _thumbnail(originals, row)) for row in rows.tolist())
        return [
            {"key": predictions.keys[row], "confidence": confidence[row], "image": image}
            for row, image in images
            if image
        ]

    result = {}
    for k, name in enumerate(predictions.classes[:MOST_CLASSES]):
        rows = np.flatnonzero(predictions.made & (guesses == k))
        rows = rows[np.argsort(-confidence[rows], kind="stable")]
        count = min(EXTREMES, -(-len(rows) // 2))
        result[name] = [shown(rows[:count]), shown(rows[count:][::-1][:count])]
    return {name: both for name, both in result.items() if any(both)}


def _maps(predictions: Predictions, root: Path) -> dict[str, list[str]]:
    slides = [item for item in predicted_rows(predictions).items() if item[1]][:MAPPED_SLIDES]
    return {
        name: [_jpeg(one, _MAP) for one in draw_maps(predictions, name, rows, root / name)]
        for name, rows in slides
    }


def _curves(history: Sequence[dict[str, float]]) -> str:
    if not history:
        return ""
    curves = {name: np.array([[row[name] for row in history]]) for name in list(history[0])[3:]}
    return _address(
        "png",
        lambda stream: curve_figure.draw((stream, "png"), curves, "Loss, before its weight", 1),
    )


def _scores(embedded: Embedded, predictions: Predictions, labels: PathLike | None) -> Scores | None:
    with suppress(*([] if labels else [HistoshiftError])):  # a target needs no labels
        return score_against(
            predictions, target_truth(embedded.run, embedded.listings["target"], labels)
        )
    return None
