"""The tables of a comparison: each trial, and each method's mean and spread over its seeds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev

from pipeline.runtime.outputs import whole_or_nothing
from pipeline.tables import write_table

TRIALS, SUMMARY, MARKDOWN = "trials.csv", "summary.csv", "summary.md"
KEYS = ("direction", "method", "encoder", "encoder_frozen")
SCORES = ("accuracy", "balanced_accuracy", "macro_f1")


@dataclass(frozen=True)
class Row:
    direction: str
    method: str
    encoder: str
    frozen: bool
    scores: dict[int, tuple[float, ...]]  # by seed, in percent
    runs: dict[int, Path]

    @property
    def keys(self) -> tuple[str, ...]:
        return self.direction, self.method, self.encoder, "yes" if self.frozen else "no"

    def spreads(self) -> list[tuple[float, float | None]]:
        """Give each score's mean, and its sample deviation if there are several seeds."""
        columns = zip(*self.scores.values(), strict=True)
        return [(mean(one), stdev(one) if len(one) > 1 else None) for one in columns]

    def cells(self) -> list[str]:
        spreads = (
            f"{middle:.1f}" + ("" if spread is None else f" ± {spread:.1f}")
            for middle, spread in self.spreads()
        )
        return [*self.keys, str(len(self.scores)), *spreads]


HEADINGS = [name.replace("_", " ") for name in (*KEYS, "seeds", *SCORES)]


def write_tables(folder: Path, rows: Sequence[Row]) -> None:
    trials = (
        (
            *row.keys,
            seed,
            *(round(one, 4) for one in scores),
            row.runs[seed].relative_to(folder).as_posix(),
        )
        for row in rows
        for seed, scores in row.scores.items()
    )
    means = (
        (
            *row.keys,
            len(row.scores),
            *(one if one is None else round(one, 4) for pair in row.spreads() for one in pair),
        )
        for row in rows
    )
    columns = [f"{name}_{part}" for name in SCORES for part in ("mean", "sd")]
    lines = [
        HEADINGS,
        ["---"] * len(HEADINGS),
        *([_escaped(cell) for cell in row.cells()] for row in rows),
    ]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    with whole_or_nothing(folder / TRIALS) as draft:
        write_table(draft, (*KEYS, "seed", *SCORES, "run"), trials)
    with whole_or_nothing(folder / SUMMARY) as draft:
        write_table(draft, (*KEYS, "seeds", *columns), means)
    with whole_or_nothing(folder / MARKDOWN) as draft:
        draft.write_text(
            f"Percent: the mean and standard deviation over seeds, at the last epoch.\n\n{table}",
            encoding="utf-8",
        )


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|$&~]|\b_|_\b)", r"\\\1", " ".join(text.split()))
