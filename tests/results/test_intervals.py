import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.coverage import coverage
from pipeline.results.intervals import share_interval, units_of


@pytest.mark.parametrize("right", [0, 37, 85, 100])
@pytest.mark.parametrize("group", ["", "one slide"])
def test_independent_patches_get_the_exact_binomial_interval(right, group):
    ours = share_interval(np.arange(100) < right, units_of([group] * 100))
    assert ours == pytest.approx(tuple(binomtest(right, 100).proportion_ci()), abs=0.002)


def test_copies_of_a_slide_add_no_certainty():
    correct, slides = np.arange(10) < 7, [str(slide) for slide in range(10)]
    once = share_interval(correct, units_of(slides))
    low, high = share_interval(np.tile(correct, 50), units_of(slides * 50))
    assert low <= once[0] and once[1] <= high


def test_the_audit_covers_where_slides_differ():
    lab, cohort, ignoring_slides, width = coverage(10, 0.8, 0.2, 100, rounds=300)
    assert ignoring_slides < 0.88 < 0.93 < lab <= cohort
    assert width < 0.45
