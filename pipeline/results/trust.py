"""The trust report: what can be said of a run without the target's labels."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from pipeline.spec import Record

type Verdict = Literal["good", "fair", "poor"]
# docs/trust.md gives the true accuracy that went with each verdict.
GOOD_SUPPORT, FAIR_SUPPORT = 0.92, 0.80
FEWEST_PATCHES = 30
SURE, ABSENT_SHARE = 0.8, 0.005
# The signals that follow the true accuracy, as docs/trust.md shows.
SHOWN_SIGNALS = {
    "support": "support from the cohort's structure",
    "source_only_agreement": "agreement with source-only",
    "seed_agreement": "agreement between seeds",
    "held_out_source_accuracy": "source-only accuracy on held-out source",
}
ADVICE = {
    "good": "The signs are good. Check with `audit` before you quote a figure.",
    "fair": "Expect a fair number of errors. Measure them with `audit` before you use this run.",
    "poor": "Do not rely on these predictions unless `audit` bears them out.",
}


class TrustReport(Record):
    verdict: Verdict
    advice: str
    mix: dict[str, float]
    absent: list[str]
    unfamiliar: int
    signals: dict[str, float]

    def lines(self) -> list[tuple[str, str]]:
        """Put the report into words."""
        return [
            ("classes that seem absent", ", ".join(self.absent) or "none"),
            ("patches unlike any source class", f"{self.unfamiliar:,}"),
            *(
                (text, f"{self.signals[name]:.1%}")
                for name, text in SHOWN_SIGNALS.items()
                if name in self.signals
            ),
        ]

    @classmethod
    def of(
        cls,
        classes: Sequence[str],
        probabilities: np.ndarray,
        unfamiliar: np.ndarray,
        signals: dict[str, float],
    ) -> Self:
        """Report on the N x K probabilities of the patches that have a prediction."""
        guesses, sure = probabilities.argmax(1), probabilities.max(1) >= SURE
        mix, sure_mix = (
            np.bincount(one, minlength=len(classes)) / len(guesses)
            for one in (guesses, guesses[sure])
        )
        verdict: Verdict = "poor"
        if signals["support"] >= FAIR_SUPPORT:
            good = signals["support"] >= GOOD_SUPPORT and len(guesses) >= FEWEST_PATCHES
            verdict = "good" if good else "fair"
        return cls(
            verdict=verdict,
            advice=ADVICE[verdict],
            mix=dict(zip(classes, mix.tolist(), strict=True)),
            absent=[
                name
                for k, name in enumerate(classes)
                if sure_mix[k] < ABSENT_SHARE and mix[k] < 10 * ABSENT_SHARE
            ],
            unfamiliar=int(unfamiliar.sum()),
            signals=signals,
        )
