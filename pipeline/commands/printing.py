"""Results as text for people."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.commands.verb import Result

if TYPE_CHECKING:
    from pipeline.cache.reader import FeatureCache
    from pipeline.results.metrics import Scores
    from pipeline.results.predictions import Predictions
    from pipeline.results.run_folder import Run
    from pipeline.slides.records import Slides
    from pipeline.stages.audit import Audit


def table(header: Sequence[str], rows: Iterable[Sequence[object]], words: int = 1) -> str:
    """The first `words` columns hold words, and the rest numbers."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [
        Column(name, justify="left" if at < words else "right") for at, name in enumerate(header)
    ]
    grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        grid.add_row(*map(str, row))
    console = Console(markup=False, emoji=False, highlight=False, width=10_000)
    with console.capture() as captured:
        console.print(grid)
    return captured.get().rstrip()


def with_slides(result: Result, slides: Slides) -> Result:
    """Add each slide's status."""
    if not slides:
        return result
    from pipeline.slides.records import summary

    statuses = table(
        ["slide", "status", "reason"],
        ((name, one.status, one.reason) for name, one in slides.items()),
        words=3,
    )
    partial = any(one.status != "ok" for one in slides.values())
    return Result(
        result.data | {"slides": summary(slides)}, f"{statuses}\n\n{result.text}", partial
    )


def predicted(predictions: Predictions, file: Path) -> Result:
    counts = predictions.counts()
    total = sum(counts.values())
    mix = table(
        ["predicted", "patches", "share"],
        ((name, n, f"{n / max(1, total):.1%}") for name, n in counts.items()),
    )
    result = Result(
        {"predictions": file, "patches": total, "counts": counts},
        f"{mix}\n\nWrote the predictions for {total:,} patches to {file}",
    )
    return with_slides(result, predictions.slides)


def finished_run(run: Run, predictions: Predictions) -> Result:
    from pipeline.results.run_folder import PREDICTIONS, REPORT

    result, trust = predicted(predictions, run.path / PREDICTIONS), run.record.trust
    return Result(
        {"run": run.path, **result.data, "trust": trust.model_dump()},
        f"{result.text}\n\n{table(['trust report, without labels', ''], trust.lines())}\n\n"
        f"Verdict: {trust.verdict}. {trust.advice}\nThe report is {run.path / REPORT}",
        result.partial or any(one.status != "ok" for one in run.record.source.slides.values()),
    )


def written_cache(cache: FeatureCache) -> Result:
    from pipeline.stages.info import info

    text = f"Wrote the features of {cache.readable.sum():,} patches to {cache.path}"
    return with_slides(Result({"output": cache.path, **info(cache.path)}, text), cache.slides)


def scores(scores: Scores) -> str:
    from pipeline.results.metrics import SCORE_NAMES

    overall = (
        (text, f"{getattr(scores, name):.1%}", _span(scores.intervals[name]))
        for name, text in SCORE_NAMES.items()
        if name in scores.intervals
    )
    by_class = (
        (name, f"{scores.recall[name]:.1%}", _span(scores.recall_intervals[name]), *counts)
        for name, counts in zip(scores.classes, scores.confusion_matrix, strict=True)
        if name in scores.recall
    )
    parts = [
        table([f"{scores.scored:,} patches", "score", "95% interval"], overall),
        f"Expected calibration error: {scores.calibration_error:.1%}. {_basis(len(scores.groups))}",
        "Confusion matrix: true classes in rows, predicted classes in columns.",
        table(["class", "recall", "95% interval", *scores.classes], by_class),
    ]
    if scores.groups:
        by_group = (
            (name, one.scored, f"{one.accuracy:.1%}", f"{one.balanced_accuracy:.1%}")
            for name, one in scores.groups.items()
        )
        parts.append(table(["group", "patches", "accuracy", "balanced accuracy"], by_group))
    return "\n\n".join(parts)


def audited(audit: Audit) -> str:
    models = {"adapted": audit.adapted, "source-only": audit.source_only}
    rows = ((name, f"{one.accuracy:.1%}", _span(one.interval)) for name, one in models.items())
    return (
        f"{table([f'{audit.labelled} patches', 'accuracy', '95% interval'], rows)}\n\n"
        f"Only the adapted model is right on {audit.only_adapted_right}, and only source-only on "
        f"{audit.only_source_only_right}. {_basis(audit.groups)}"
    )


def _span(interval: tuple[float, float]) -> str:
    return f"{interval[0]:.1%} to {interval[1]:.1%}"


def _basis(groups: int) -> str:
    if groups > 1:
        return f"The intervals allow for the patches in each of the {groups} groups being alike."
    return "Without two or more groups, the intervals take patches as independent."


def facts(tree: dict[str, Any], indent: str = "") -> str:
    lines = []
    for name, value in tree.items():
        if isinstance(value, dict) and value:
            lines.append(f"{indent}{name}:\n{facts(value, indent + '  ')}")
        else:
            text = ", ".join(map(str, value)) if isinstance(value, list | tuple | dict) else value
            lines.append(f"{indent}{name}: {'none' if text in (None, '') else text}")
    return "\n".join(lines)
