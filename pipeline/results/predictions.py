"""predictions.csv: one row for each patch, in input order."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from pipeline.cache.layout import Status
from pipeline.stored import damaged
from pipeline.tables import read_table, starts_with, write_table

FIRST_COLUMNS = ("path", "prediction", "confidence")


@dataclass(frozen=True)
class Predictions:
    paths: Sequence[str]
    classes: Sequence[str]
    probabilities: np.ndarray  # rows x classes; NaN where the image was unreadable
    unfamiliar: np.ndarray
    status: np.ndarray

    @property
    def made(self) -> np.ndarray:
        """Mark the rows that have a prediction."""
        return np.not_equal(self.status, Status.UNREADABLE)

    @property
    def labels(self) -> list[str]:
        best = self.probabilities.argmax(1)
        return [self.classes[k] if made else "" for k, made in zip(best, self.made, strict=True)]

    def counts(self) -> dict[str, int]:
        totals = np.bincount(self.probabilities[self.made].argmax(1), minlength=len(self.classes))
        return dict(zip(self.classes, totals.tolist(), strict=True))

    def write(self, path: Path) -> None:
        header = [*FIRST_COLUMNS, *(f"p_{name}" for name in self.classes), "unfamiliar", "status"]
        write_table(path, header, map(self._row, range(len(self.paths)), self.labels))

    def _row(self, row: int, label: str) -> list[object]:
        chances = self.probabilities[row].tolist()
        cells = [*(f"{one:.6f}" for one in (max(chances), *chances)), int(self.unfamiliar[row])]
        status = Status(self.status[row]).name.lower()
        return [self.paths[row], label, *(cells if label else [""] * len(cells)), status]

    @classmethod
    def read(cls, path: Path, classes: Sequence[str]) -> Self:
        columns = [f"p_{name}".strip().casefold() for name in classes]
        paths, numbers, flags, status = [], [], [], []
        with path.open("rb") as file:
            for line, row in read_table(file, path, ["path", "status", "unfamiliar", *columns]):
                try:
                    status.append(Status[row["status"].upper()])
                    skipped = status[-1] == Status.UNREADABLE
                    numbers.append([np.nan if skipped else float(row[name]) for name in columns])
                except (KeyError, ValueError):
                    raise damaged(path, f"line {line} is not as histoshift wrote it") from None
                paths.append(row["path"])
                flags.append(row["unfamiliar"] == "1")
        probabilities = np.reshape(numbers, (-1, len(classes)))
        return cls(paths, classes, probabilities, np.array(flags), np.array(status))


def holds_predictions(path: Path) -> bool:
    return starts_with(path, FIRST_COLUMNS)
