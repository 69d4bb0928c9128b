"""predictions.csv: one row for each patch, in input order."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from pipeline.cache.layout import Status
from pipeline.stored import damaged
from pipeline.tables import read_table, starts_with, write_table


@dataclass(frozen=True)
class Predictions:
    paths: Sequence[str]
    classes: Sequence[str]
    probabilities: np.ndarray  # rows x classes; NaN where the image was unreadable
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
        header = [
            "path",
            "prediction",
            "confidence",
            *(f"p_{name}" for name in self.classes),
            "status",
        ]
        numbers = np.column_stack([self.probabilities.max(1), self.probabilities])
        names = {status.value: status.name.lower() for status in Status}
        rows = (
            [
                name,
                label,
                *(f"{number:.6f}" if label else "" for number in row.tolist()),
                names[status],
            ]
            for name, label, row, status in zip(
                self.paths, self.labels, numbers, self.status.tolist(), strict=True
            )
        )
        write_table(path, header, rows)

    @classmethod
    def read(cls, path: Path, classes: Sequence[str]) -> Self:
        columns = [f"p_{name}".strip().casefold() for name in classes]
        paths, numbers, status = [], [], []
        with path.open("rb") as file:
            for line, row in read_table(file, path, ["path", "status", *columns]):
                try:
                    status.append(Status[row["status"].upper()])
                    skipped = status[-1] == Status.UNREADABLE
                    numbers.append([np.nan if skipped else float(row[name]) for name in columns])
                except (KeyError, ValueError):
                    raise damaged(path, f"line {line} is not as histoshift wrote it") from None
                paths.append(row["path"])
        return cls(paths, classes, np.reshape(numbers, (-1, len(classes))), np.array(status))


def holds_predictions(path: Path) -> bool:
    return starts_with(path, ["path", "prediction", "confidence"])
