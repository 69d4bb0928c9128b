"""How often the 95% intervals of `audit` and `evaluate` hold the truth, on simulated cohorts."""

import click
import numpy as np

from pipeline.commands.printing import table
from pipeline.results.intervals import share_interval, units_of
from pipeline.stages.audit import choose

PATCHES = 2000


def coverage(
    slides: int, accuracy: float, likeness: float, labelled: int, rounds: int
) -> list[float]:
    """Return the shares of intervals that hold the lab's accuracy and the cohort's own, the first
    of those again if slides are ignored, and the mean width.

    Slides differ in size, and each has its own accuracy. `likeness` is the correlation in one.
    """
    rng, results = np.random.default_rng(0), []
    for seed in range(rounds):
        weight = 1 / max(likeness, 1e-6) - 1
        chances = rng.beta(weight * accuracy, weight * (1 - accuracy), slides)
        slide = rng.choice(slides, PATCHES, p=rng.dirichlet(np.full(slides, 3)))
        correct = rng.random(PATCHES) < chances[slide]
        rows = choose(np.arange(PATCHES), labelled, seed)
        low, high = share_interval(correct[rows], units_of([str(one) for one in slide[rows]]))
        naive = share_interval(correct[rows], units_of([""] * len(rows)))
        results.append(
            [
                low <= accuracy <= high,
                low <= correct.mean() <= high,
                naive[0] <= accuracy <= naive[1],
                high - low,
            ]
        )
    return np.mean(results, 0).tolist()


@click.command(help=__doc__)
@click.option("--rounds", default=1000, show_default=True)
def main(rounds: int) -> None:
    scenes = [
        (10, 0.85, 0),
        (5, 0.85, 0.2),
        (10, 0.7, 0.2),
        (10, 0.95, 0.2),
        (40, 0.85, 0.2),
        (10, 0.85, 0.4),
    ]
    rows = (
        [labelled, *scene, *(f"{share:.1%}" for share in coverage(*scene, labelled, rounds))]
        for labelled in (100, PATCHES)
        for scene in scenes
    )
    header = [
        "labelled",
        "slides",
        "accuracy",
        "likeness",
        "holds the lab's",
        "holds the cohort's",
        "ignoring slides",
        "width",
    ]
    click.echo(table(header, rows))


if __name__ == "__main__":
    main()
