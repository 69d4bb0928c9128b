"""95% intervals that allow for the patches of one group, such as a slide, being alike.

A score's variance comes from leaving out one group at a time. That gives the number of independent
patches that the sample is worth, and so an exact binomial interval (Korn and Graubard 1998).
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import stats

type Interval = tuple[float, float]
MAX_UNITS = 100  # more groups than this are dealt into this many, to bound the time


def units_of(groups: Sequence[str]) -> np.ndarray:
    """Number the units that vary independently: groups, and each patch that has none.

    One group says nothing of how groups differ, so its patches are then taken one by one.
    """
    names, units = np.unique(np.array(groups, "T"), return_inverse=True)
    alone = np.ones(len(units), bool) if len(names) == 1 else names[units] == ""
    units[alone] = len(names) + np.arange(alone.sum())
    units = np.unique(units, return_inverse=True)[1]
    return np.asarray(np.random.default_rng(0).permutation(units.max() + 1)[units] % MAX_UNITS)


def interval(statistic: Callable[[np.ndarray], float], units: np.ndarray) -> Interval:
    """Bound a score between 0 and 1. `statistic` computes it on the rows in a mask."""
    value, names, sizes = (
        statistic(np.ones(len(units), bool)),
        *np.unique(units, return_counts=True),
    )
    if len(names) < 2:
        return 0.0, 1.0
    without = np.array([statistic(units != name) for name in names])
    if np.isnan(without).any():  # the score rests on one group
        return 0.0, 1.0
    variance = (len(names) - 1) * np.mean((without - value) ** 2)
    if value in (0, 1):  # no spread shows, so only the units are known to be independent
        worth = float(len(names) if len(names) < MAX_UNITS else len(units))
    else:
        uneven = sizes.sum() ** 2 / (sizes**2).sum()  # a few large groups count as fewer
        many, few = stats.t.ppf(0.975, [len(units) - 1, max(1, uneven - 1)])
        worth = min(len(units), value * (1 - value) / max(variance, 1e-15)) * (many / few) ** 2
    right, wrong = worth * value, worth * (1 - value)
    low = stats.beta.ppf(0.025, right, wrong + 1) if right else 0
    high = stats.beta.ppf(0.975, right + 1, wrong) if wrong else 1
    return float(low), float(high)


def share_interval(correct: np.ndarray, units: np.ndarray) -> Interval:
    return interval(lambda rows: float(correct[rows].mean()), units)
