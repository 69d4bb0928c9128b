"""The parts of the default recipe that need no training, on synthetic features."""

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from benchmarks.bench import synthetic_features
from pipeline.config import load_config
from pipeline.learn import borders, neighbours, teacher
from pipeline.learn.discriminant import Discriminant, sample_by_class
from pipeline.learn.problem import Problem, Source
from pipeline.learn.signals import held_out_accuracy
from tests.support import blobs


def test_whitening_is_by_the_shrunk_covariance_within_classes():
    x, y = blobs([40, 40, 40], width=6)
    x = x @ np.random.default_rng(0).normal(size=(6, 6))
    whitening, _ = Discriminant.fit(torch.tensor(x).float()[:, None], torch.tensor(y), 2.0)
    z = (x - x.mean(0)) / (x.std(0) + 0.1 * x.std(0).mean())
    residuals = z - np.array([z[y == k].mean(0) for k in y])
    c = residuals.T @ residuals / len(z)
    ours = whitening(torch.tensor(x).float()).numpy()
    np.testing.assert_allclose(
        ours @ ours.T, z @ np.linalg.inv(np.eye(6) + c / (2 * c.trace() / 6)) @ z.T, atol=1e-3
    )


def test_what_differs_between_views_is_ignored():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    x = rng.normal(size=(200, 2, 40)) + 1.5 * y[:, None, None]
    x[:, 1, :20] += rng.normal(0, 5, (200, 1))  # the views show that the first half drifts
    target = torch.tensor(x[:, 0] + np.repeat([3, 0], 20)).float()

    def accuracy(views):
        whitening, scores = Discriminant.fit(
            torch.tensor(x[:, :views]).float(), torch.tensor(y), 2.0
        )
        return np.mean(scores(whitening(target)).argmax(1).numpy() == y)

    assert accuracy(1) < 0.6 < 0.9 < accuracy(2)


def test_a_sample_keeps_rare_classes():
    labels = torch.tensor([0] * 500 + [1] * 3 + [2] * 100)
    assert labels[sample_by_class(labels, 43)].bincount().tolist() == [20, 3, 20]


def test_diffusion_solves_its_equations():
    rng = np.random.default_rng(0)
    links, scores = np.triu(rng.random((8, 8)), 1), rng.normal(size=(8, 2))
    links += links.T
    degrees = links.sum(1)
    anchors = np.diag(0.25 * np.sqrt(degrees * degrees.mean()))
    expected = np.linalg.solve(anchors + np.diag(degrees) - links, anchors @ scores)
    np.testing.assert_allclose(
        neighbours._diffuse(scores, csr_array(links), 0.8), expected, atol=1e-6
    )


@pytest.mark.parametrize("counts", [[80, 80, 80], [200, 12, 12], [200, 0, 0]])
@pytest.mark.parametrize("graph_rows", [4096, 120])
def test_the_teacher_is_right_under_any_mix(counts, graph_rows, monkeypatch):
    monkeypatch.setattr(teacher, "GRAPH_ROWS", graph_rows)
    (x, y), (target, truth) = blobs([60] * 3), blobs(counts, 1, 0.3)
    config, target = load_config(), target[:, None].astype("f")
    problem = Problem(Source.of(x[:, None].astype("f"), y, config), target, config)
    right = problem.teacher.argmax(1).numpy() == truth[problem.order]
    assert right.mean() > 0.98
    np.testing.assert_allclose(problem.mix, np.array(counts) / sum(counts), atol=0.02)


@pytest.mark.parametrize("shift", [0, 0.5, 1])
def test_the_teacher_gains_where_classes_overlap_with_no_gap(shift):
    (x, y), (target, truth) = (
        synthetic_features(3000, 128, 1),
        synthetic_features(2000, 128, 2, shift),
    )
    problem = Problem(Source.of(x[:, None], y, load_config()), target[:, None], load_config())
    whitening, scores = problem.source.classifier
    alone = np.mean(scores(whitening(torch.from_numpy(target))).argmax(1).numpy() == truth)
    assert np.mean(problem.teacher.argmax(1).numpy() == truth[problem.order]) > alone


@pytest.mark.parametrize("seed", range(4))
def test_redrawn_borders_are_scikit_learns_and_keep_each_rows_confidence(seed, monkeypatch):
    monkeypatch.setattr(borders, "RIDGE", 1e-9)
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(400, 5)) @ rng.normal(size=(5, 5)) + 100
    logits = rng.normal(size=(400, 5)) + (x - 100) + [0, -99, 1, 0, -99]  # two classes are absent
    before = torch.tensor(logits).softmax(1)
    after = borders.redraw(before, torch.tensor(x))
    expected = LinearDiscriminantAnalysis("lsqr").fit(x, before.argmax(1)).predict(x)
    assert after.argmax(1).tolist() == expected.tolist() != before.argmax(1).tolist()
    assert torch.equal(after.sort(1).values, before.sort(1).values)


def test_borders_need_neither_two_classes_nor_columns_that_vary():
    probabilities = torch.tensor([[0.2, 0.7, 0.1]]).repeat(30, 1)
    assert torch.equal(borders.redraw(probabilities, torch.ones(30, 4)), probabilities)


def test_a_firmed_row_is_halfway_to_its_class():
    firm = teacher.firmed(torch.tensor([[0.2, 0.7, 0.1], [0.4, 0.3, 0.3]]))
    np.testing.assert_allclose(firm, [[0.1, 0.85, 0.05], [0.7, 0.15, 0.15]], atol=1e-6)


def test_held_out_accuracy_is_not_fooled_by_slides():
    """Each slide has its own look and one class, and nothing else tells the classes apart."""
    x, slides = blobs([10] * 30, width=64)
    source = Source.of(x[:, None].astype("f"), slides % 2, load_config())
    assert (
        held_out_accuracy(source, slides) < 0.75 < 0.9 < held_out_accuracy(source, np.arange(300))
    )
