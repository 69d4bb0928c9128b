import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from pipeline import DomainAdapter, HistoshiftError
from tests.support import BRIEF, blobs

CONFIGS = ["default", "default-source-only", "paper", "source-only"]


def test_it_is_an_estimator():
    (x, y), (target, truth) = blobs([30] * 3), blobs([30] * 3, 1, 0.3)
    names, state = np.array(["c", "a", "b"]), torch.get_rng_state()
    adapter = DomainAdapter(seed=3, settings=BRIEF).fit(x, names[y], X_target=target)
    assert torch.equal(state, torch.get_rng_state())
    assert adapter.classes_.tolist() == ["a", "b", "c"]
    assert adapter.score(target, names[truth]) > 0.9
    p = adapter.predict_proba(target)
    np.testing.assert_array_equal(
        p, clone(adapter).fit(x, names[y], X_target=target).predict_proba(target)
    )
    np.testing.assert_allclose(p[4], adapter.predict_proba(target[4:5])[0], atol=1e-5)


@pytest.mark.filterwarnings("ignore:With no X_target")
@parametrize_with_checks([DomainAdapter()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_in_a_pipeline_the_target_is_transformed_too_and_its_y_is_not_read():
    (x, y), (target, truth) = blobs([30] * 3), blobs([30] * 3, 1, 0.3)
    both, domains = 1000 + np.vstack([x, target]), np.repeat([1, -1], 90)
    fitted = [
        make_pipeline(StandardScaler(), DomainAdapter(settings=BRIEF)).fit(
            both, np.r_[y, hidden], domainadapter__sample_domain=domains
        )
        for hidden in (truth, np.full(90, -1))
    ]
    assert fitted[0].score(both[90:], truth) > 0.9
    np.testing.assert_array_equal(*(one.predict_proba(both) for one in fitted))


def test_paper_undoes_a_shift_that_defeats_source_only():
    (x, y), (target, truth) = blobs([60, 60]), blobs([60, 60], 1)
    target += 0.5 * (x[y == 1].mean(0) - x[y == 0].mean(0))  # class 0 now straddles the boundary
    settings = BRIEF | {"train.epochs": 15}
    scores = [
        DomainAdapter(name, 0, settings).fit(x, y, X_target=target).score(target, truth)
        for name in ("source-only", "paper")
    ]
    assert scores[0] < 0.85 < 0.95 < scores[1]


@pytest.mark.parametrize("config", ["source-only", "default-source-only"])
def test_source_only_never_sees_the_target(config):
    x, y = blobs([20, 20])
    results = [
        DomainAdapter(config, 0, BRIEF).fit(x, y, X_target=target).predict_proba(x)
        for target in (None, x + 9)
    ]
    np.testing.assert_array_equal(*results)


def test_default_is_safe_where_paper_is_not():
    (x, y), (target, truth) = blobs([60] * 4), blobs([150, 10, 0, 0], 1, 0.3)
    settings = BRIEF | {"train.epochs": 10}
    paper, default = (
        DomainAdapter(name, 0, settings).fit(x, y, X_target=target) for name in ("paper", "default")
    )
    assert paper.score(target, truth) < 0.7
    assert default.score(target, truth) > 0.98
    assert default.score(*blobs([0, 10, 10, 10], 2, 0.3)) > 0.9  # absent classes are not forgotten


def test_a_small_cohort_gets_enough_steps():
    x, y = blobs([4, 4])
    assert DomainAdapter("source-only").fit(x, y).history_[-1]["steps"] == 400


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize(
    ("counts", "targets", "change"),
    [
        ([17, 16], 3, np.array),
        ([1, 20], 1, np.array),
        ([2] * 50, 40, np.array),
        ([10, 10], 10, np.zeros_like),
        ([10, 10], 10, lambda x: x * 1e6),
        ([10, 10], 10, lambda x: x * (np.arange(16) % 2)),
    ],
    ids=["33 rows", "one row", "50 classes", "identical rows", "a million", "constant columns"],
)
def test_awkward_cohorts(config, counts, targets, change):
    x, y = blobs(counts)
    target = change(x[:targets] + 0.1)
    p = DomainAdapter(config, 0, BRIEF).fit(change(x), y, X_target=target).predict_proba(target)
    np.testing.assert_allclose(p.sum(1), np.ones(targets))


def test_bad_arrays():
    x, y = blobs([5, 5])
    with pytest.warns(UserWarning, match="nothing is adapted"):
        DomainAdapter().fit(x, y)
    with pytest.raises(HistoshiftError, match="1,001 classes"):
        DomainAdapter().fit(np.zeros((2002, 1)), np.arange(2002) // 2)
    with pytest.raises(HistoshiftError, match="one class"):
        DomainAdapter().fit(x, y * 0, X_target=x)
    for target, message in [(x[:0], "0 sample"), (x[:, :3], "3 features"), (x * np.nan, "NaN")]:
        with pytest.raises(ValueError, match=message):
            DomainAdapter().fit(x, y, X_target=target)
