"""The cross-lab benchmark's tables."""

import numpy as np
from scipy.stats import spearmanr

from benchmarks.trials import Marks, Trial
from pipeline.commands.printing import table

HARM = 3  # points of accuracy
type Cases = dict[tuple[str, str], Trial]  # by task and mix


def accuracy_table(rows: dict[str, Cases], *, by_mix: bool) -> str:
    """Give accuracy / balanced accuracy, and the losses to `default-source-only`."""
    first = next(iter(rows.values()))
    mixes = sorted({mix for _, mix in first}) if by_mix else []

    def pair(marks: list[Marks]) -> str:
        return "{:.1f} / {:.1f}".format(
            *np.mean([(one.accuracy, one.balanced) for one in marks], 0)
        )

    lines = []
    for name, cases in rows.items():
        seeds = len(next(iter(cases.values())).marks)
        for seed in range(seeds):
            marks = {case: done.marks[seed] for case, done in cases.items()}
            gains = np.array(
                [marks[case].accuracy - done.source_only.accuracy for case, done in cases.items()]
            )
            lines.append(
                [
                    f"{name}, seed {seed}" if seeds > 1 else name,
                    *(
                        pair([one for case, one in marks.items() if case[1] == mix])
                        for mix in mixes
                    ),
                    pair(list(marks.values())),
                    pair([done.source_only for done in cases.values()]),
                    f"{np.sum(gains < -HARM)} of {len(gains)}",
                    f"{max(0, -gains.min()):.1f}",
                    f"{np.mean([one.calibration for one in marks.values()]):.1f}",
                ]
            )
    if by_mix:
        base = {case: done.source_only for case, done in first.items()}
        mixed = (pair([one for case, one in base.items() if case[1] == mix]) for mix in mixes)
        calibration = f"{np.mean([one.calibration for one in base.values()]):.1f}"
        lines.append(
            ["default-source-only", *mixed, pair(list(base.values())), "", "", "", calibration]
        )
    return table(["", *mixes, "mean", "default-source-only", "harmed", "worst loss", "ECE"], lines)


def seed_table(rows: dict[str, Cases]) -> str:
    """Give each row's mean over seeds, with the deviation between them."""
    mixes = sorted({mix for cases in rows.values() for _, mix in cases})

    def spread(trials: list[Trial], score: str = "accuracy") -> str:
        by_seed = np.mean([[getattr(one, score) for one in done.marks] for done in trials], 0)
        return f"{by_seed.mean():.1f}" + (
            f" ± {by_seed.std(ddof=1):.1f}" if by_seed[1:].size else ""
        )

    lines = (
        [
            name,
            *(spread([done for case, done in cases.items() if case[1] == mix]) for mix in mixes),
            *(spread(list(cases.values()), one) for one in ("accuracy", "balanced", "calibration")),
        ]
        for name, cases in rows.items()
    )
    return table(["", *mixes, "mean", "balanced", "ECE"], lines)


def case_table(cases: Cases) -> str:
    lines = (
        [
            *case,
            f"{one.source_only.accuracy:.1f}",
            f"{one.marks[0].accuracy:.1f}",
            f"{one.source_only.balanced:.1f}",
            f"{one.marks[0].balanced:.1f}",
            one.trust.verdict,
        ]
        for case, one in cases.items()
    )
    return table(
        ["task", "mix", "source-only", "adapted", "balanced: source-only", "adapted", "verdict"],
        lines,
    )


def trust_tables(trials: list[Trial]) -> str:
    """Say how well each part of the trust report follows the truth."""
    accuracy = np.array([one.marks[0].accuracy for one in trials])
    signals = (
        [name, f"{spearmanr([one.trust.signals[name] for one in trials], accuracy)[0]:.2f}"]
        for name in trials[0].trust.signals
    )
    verdicts = np.array([one.trust.verdict for one in trials])
    by_verdict = (
        [name, len(found), *(f"{value:.1f}" for value in (found.min(), found.mean(), found.max()))]
        for name in ("good", "fair", "poor")
        if len(found := accuracy[verdicts == name])
    )
    misplaced, called, absent = [], [], []
    for one in trials:
        known = one.truth[one.truth >= 0]
        mix = np.bincount(known, minlength=len(one.trust.mix)) / len(known)
        misplaced.append(50 * np.abs(mix - list(one.trust.mix.values())).sum())
        called += [name in one.trust.absent for name in one.trust.mix]
        absent += list(mix == 0)
    truth, flags, guesses = (
        np.concatenate([getattr(one, name) for one in trials])
        for name in ("truth", "unfamiliar", "guesses")
    )
    kinds = {
        "right": guesses == truth,
        "wrong": (guesses != truth) & (truth >= 0),
        "of an unknown class": truth < 0,
    }
    flagged = ", ".join(
        f"{flags[rows].mean():.1%} of those {name}" for name, rows in kinds.items() if rows.any()
    )
    return "\n\n".join(
        [
            table(["signal", "rank correlation with accuracy"], signals),
            table(["verdict", "cases", "lowest accuracy", "mean", "highest"], by_verdict),
            f"The estimated mix misplaces {np.mean(misplaced):.1f}% of a cohort on average.\n"
            f"Classes called absent: {np.sum(called)}. Truly absent: {np.sum(absent)}. "
            f"Both: {np.sum(np.logical_and(called, absent))}.\nPatches flagged: {flagged}.",
        ]
    )


def hold_out(scores: list[np.ndarray]) -> str:
    """Choose settings on all tasks but one, and score that one. Each is settings x cases x 2."""
    held = []
    for task, own in enumerate(scores):
        others = np.concatenate(scores[:task] + scores[task + 1 :], 1)
        held.append(own[others.mean((1, 2)).argmax()])
    means, (accuracy, balanced) = np.concatenate(scores, 1).mean(1), np.concatenate(held).mean(0)
    return (
        f"The teacher, with settings chosen on the other tasks: {accuracy:.1f} / {balanced:.1f}.\n"
        f"Over all {len(means)} settings: accuracy {means[:, 0].min():.1f} to "
        f"{means[:, 0].max():.1f}, "
        f"balanced {means[:, 1].min():.1f} to {means[:, 1].max():.1f}."
    )
