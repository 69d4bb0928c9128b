"""A run's saved embeddings, laid out by t-SNE."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.classes import rename
from pipeline.errors import HistoshiftError, some
from pipeline.results import run_folder
from pipeline.results.run_folder import Domain, Listing, Run
from pipeline.results.tsne_figure import Points, embed


@dataclass(frozen=True)
class Dot:
    domain: Domain
    row: int
    key: str
    label: str
    prediction: str


@dataclass(frozen=True)
class Layout:
    dots: list[Dot]
    xy: np.ndarray

    @property
    def labelled(self) -> bool:
        return all(dot.label for dot in self.dots)

    @property
    def note(self) -> str:
        basis = "labels" if self.labelled else "predicted class"
        return f"Target patches are coloured by their {basis}"

    @property
    def points(self) -> Points:
        labelled = self.labelled
        names = [
            dot.label if labelled or dot.domain == "source" else dot.prediction for dot in self.dots
        ]
        return Points(self.xy, np.array([dot.domain == "target" for dot in self.dots]), names)


class Embedded:
    def __init__(self, run: Run) -> None:
        self.run, self.saved = run, run.arrays(run_folder.EMBEDDINGS)
        self.listings: dict[Domain, Listing] = {
            domain: run.listing(domain) for domain in run_folder.DOMAINS
        }

    def epochs(self, suffix: str = "") -> list[int]:
        """List the epochs that have features; or, with the suffix `_predictions`, those."""
        found = (re.fullmatch(rf"epoch(\d+){suffix}", name) for name in self.saved)
        return sorted(int(one[1]) for one in found if one)

    def both_domains(self, points: int, seed: int, iterations: int = 1000) -> Layout:
        """Lay out up to `points` patches of each domain."""
        dots, features = [], []
        for domain in run_folder.DOMAINS:
            chosen = np.sort(
                np.random.default_rng(seed).permutation(len(self.saved[domain]))[:points]
            )
            features.append(self.saved[domain][chosen])
            dots += self._dots(
                domain,
                self.saved[f"{domain}_rows"][chosen],
                self.saved[f"{domain}_predictions"][chosen],
            )
        return Layout(dots, embed(np.concatenate(features), seed, iterations))

    def at_epochs(self, epochs: Sequence[int], points: int, seed: int) -> dict[int, Layout]:
        """Lay out the same target patches at each epoch."""
        if missing := sorted(set(epochs) - set(self.epochs())):
            raise HistoshiftError(
                f"{self.run.path} has no features for epoch {some(missing)}. "
                f"It has: {some(self.epochs(), 25) or 'none, as its config trains nothing'}."
            )
        layouts = {}
        for epoch in epochs:
            features = self.saved[f"epoch{epoch}"][:points]
            rows, guesses = (
                self.saved[name][: len(features)]
                for name in ("epoch_rows", f"epoch{epoch}_predictions")
            )
            layouts[epoch] = Layout(self._dots("target", rows, guesses), embed(features, seed))
        return layouts

    def accuracy_by_epoch(self, labels: Sequence[str]) -> np.ndarray:
        """Score each epoch's saved predictions, from epoch 0, in percent."""
        if "epoch_rows" not in self.saved:
            return np.empty(0)
        truth, classes = (
            np.array([labels[row] for row in self.saved["epoch_rows"]]),
            np.array(self.run.record.classes),
        )
        guesses = np.array(
            [
                classes[self.saved[f"epoch{epoch}_predictions"]]
                for epoch in self.epochs("_predictions")
            ]
        )
        return np.asarray(100 * (guesses == truth).sum(1) / max(1, np.count_nonzero(truth)))

    def _dots(self, domain: Domain, rows: np.ndarray, guesses: np.ndarray) -> list[Dot]:
        listing, record = self.listings[domain], self.run.record
        labels = rename([listing.labels[row] for row in rows], record.class_map, record.classes)
        return [
            Dot(domain, row, listing.keys[row], label, record.classes[guess])
            for row, label, guess in zip(rows.tolist(), labels, guesses.tolist(), strict=True)
        ]
