"""Results as text for people."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.commands.verb import Result

if TYPE_CHECKING:
    from pipeline.results.metrics import Scores
    from pipeline.results.predictions import Predictions
    from pipeline.results.run_folder import Run


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column(name, justify="right" if at else "left") for at, name in enumerate(header)]
    grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        grid.add_row(*map(str, row))
    console = Console(markup=False, emoji=False, highlight=False, width=10_000)
    with console.capture() as captured:
        console.print(grid)
    return captured.get().rstrip()


def predicted(predictions: Predictions, file: Path) -> Result:
    counts = predictions.counts()
    total = sum(counts.values())
    mix = table(
        ["predicted", "patches", "share"],
        ((name, n, f"{n / total:.1%}") for name, n in counts.items()),
    )
    return Result(
        {"predictions": file, "patches": total, "counts": counts},
        f"{mix}\n\nWrote the predictions for {total:,} patches to {file}",
    )


def finished_run(run: Run, predictions: Predictions) -> Result:
    from pipeline.results.run_folder import PREDICTIONS

    result = predicted(predictions, run.path / PREDICTIONS)
    return Result({"run": run.path, **result.data}, result.text)


def scores(scores: Scores) -> str:
    rows = (
        (name, f"{scores.recall[name]:.1%}", *counts)
        for name, counts in zip(scores.classes, scores.confusion_matrix, strict=True)
        if name in scores.recall
    )
    return (
        f"patches scored     {scores.scored:,}\n"
        f"accuracy           {scores.accuracy:.1%}\n"
        f"balanced accuracy  {scores.balanced_accuracy:.1%}\n"
        f"macro F1           {scores.macro_f1:.1%}\n\n"
        "Confusion matrix: true classes in rows, predicted classes in columns.\n"
        + table(["class", "recall", *scores.classes], rows)
    )


def facts(tree: dict[str, Any], indent: str = "") -> str:
    lines = []
    for name, value in tree.items():
        if isinstance(value, dict) and value:
            lines.append(f"{indent}{name}:\n{facts(value, indent + '  ')}")
        else:
            text = ", ".join(map(str, value)) if isinstance(value, list | tuple | dict) else value
            lines.append(f"{indent}{name}: {'none' if text in (None, '') else text}")
    return "\n".join(lines)
