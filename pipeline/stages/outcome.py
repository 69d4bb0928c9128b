"""All that follows from a trained head: the model, its predictions, and how far to trust them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.learn.checkpoint import History, State
from pipeline.learn.model import Answers, Model
from pipeline.learn.network import Head
from pipeline.learn.problem import Problem
from pipeline.learn.signals import target_signals
from pipeline.learn.snapshots import watched_rows
from pipeline.results.predictions import Predictions
from pipeline.results.trust import TrustReport
from pipeline.stages.cohorts import Cohorts
from pipeline.stages.predict import predict_cache

EMBEDDED_ROWS = 20_000  # of each domain


@dataclass(frozen=True)
class Outcome:
    cohorts: Cohorts  # the features that the model reads
    model: dict[str, np.ndarray]
    embeddings: dict[str, np.ndarray]
    history: History
    predictions: Predictions
    source_only: Predictions
    trust: TrustReport

    @classmethod
    def of(
        cls,
        head: Head,
        state: State | None,
        cohorts: Cohorts,
        problem: Problem,
        other_seeds: Sequence[Head] = (),
        tuned: Cohorts | None = None,
    ) -> Self:
        """`tuned` has a fine-tuned encoder's features. The baseline keeps the frozen one's."""
        model = Model.around(head, problem)
        predictions, source_only = predict_cache(
            model, cohorts.classes, cohorts.stages, cohorts.target
        )
        final = tuned or cohorts
        if tuned:
            model = Model.around(head, tuned.problem(problem.config))
            predictions = predict_cache(model, tuned.classes, tuned.stages, tuned.target)[0]
        made = predictions.made
        answers = Answers(
            predictions.probabilities[made],
            source_only.probabilities[made],
            predictions.unfamiliar[made],
        )
        signals = target_signals(problem, answers, other_seeds)
        signals["held_out_source_accuracy"] = cohorts.held_out_accuracy
        trust = TrustReport.of(cohorts.classes, answers.probabilities, answers.unfamiliar, signals)

        embeddings = _embed(head, "source", final.labelled.features.numpy(), final.kept)
        embeddings |= _embed(head, "target", final.unlabelled, made)
        if state:
            embeddings |= state.snapshots | {
                "epoch_rows": np.flatnonzero(made)[watched_rows(made.sum())]
            }
        history = state.history if state else []
        return cls(final, model.arrays(), embeddings, history, predictions, source_only, trust)


def _embed(
    head: Head, domain: str, features: np.ndarray, kept: np.ndarray
) -> dict[str, np.ndarray]:
    rows = np.flatnonzero(kept)
    chosen = np.sort(np.random.default_rng(0).permutation(len(rows))[:EMBEDDED_ROWS])
    embedded, probabilities = head.infer(features[chosen, 0])
    return {
        domain: embedded,
        f"{domain}_rows": rows[chosen],
        f"{domain}_predictions": probabilities.argmax(1),
    }
