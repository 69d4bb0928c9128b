"""predictions.csv: one row for each patch, in input order."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from pipeline.cache.layout import Status
from pipeline.slides import records
from pipeline.slides.records import Slides
from pipeline.tables import read_table, write_table

FIRST_COLUMNS = ("path", "prediction", "confidence")


@dataclass(frozen=True)
class Predictions:
    paths: Sequence[str]
    classes: Sequence[str]
    probabilities: np.ndarray  # rows x classes; NaN where the image was unreadable
    unfamiliar: np.ndarray
    status: np.ndarray
    xy: np.ndarray | None = None  # each tile's corner, where the paths name slides
    slides: Slides = field(default_factory=dict)

    @cached_property
    def keys(self) -> Sequence[str]:
        return records.keys(self.paths, self.xy)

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
        chances = (f"p_{name}" for name in self.classes)
        header = [*FIRST_COLUMNS, *chances, *records.axes(self.slides), "unfamiliar", "status"]
        write_table(path, header, map(self._row, range(len(self.paths)), self.labels))

    def _row(self, row: int, label: str) -> list[object]:
        chances = self.probabilities[row].tolist()
        cells = [f"{one:.6f}" if label else "" for one in (max(chances), *chances)]
        corner = [] if self.xy is None else self.xy[row].tolist()
        flag = int(self.unfamiliar[row]) if label else ""
        return [
            self.paths[row],
            label,
            *cells,
            *corner,
            flag,
            Status(self.status[row]).name.lower(),
        ]

    @classmethod
    def read(cls, path: Path, classes: Sequence[str], slides: Slides) -> Self:
        """Read a file that `write` wrote, and that has passed its checksum."""
        columns, axes = [f"p_{name}".strip().casefold() for name in classes], records.axes(slides)
        paths, flags, status, numbers = [], [], [], array("d")
        with path.open("rb") as file:
            for _, row in read_table(file, path, ["path", "status", "unfamiliar", *columns, *axes]):
                paths.append(row["path"])
                flags.append(row["unfamiliar"] == "1")
                status.append(Status[row["status"].upper()])
                numbers.extend(float(row[name] or "nan") for name in (*columns, *axes))
        probabilities, xy = np.hsplit(np.reshape(numbers, (len(paths), -1)), [len(classes)])
        corners = xy.astype(np.int64) if slides else None
        return cls(
            paths, classes, probabilities, np.array(flags), np.array(status), corners, slides
        )
