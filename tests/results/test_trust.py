import numpy as np
import pytest
import torch

from pipeline.config import load_config
from pipeline.learn.fit import fit_head
from pipeline.learn.model import Model
from pipeline.learn.problem import Problem, Source
from pipeline.learn.signals import target_signals
from pipeline.results.trust import TrustReport
from tests.support import BRIEF, blobs


def report(target, config="default"):
    (x, y), config = blobs([60] * 3), load_config(config, BRIEF | {"train.epochs": 10})
    target = target.astype("f")
    problem = Problem(Source.of(x[:, None].astype("f"), y, config), target[:, None], config)
    model = Model.around(fit_head(problem, torch.device("cpu"), 0)[0], problem)
    answers = Model.restore(model.arrays()).answer(target)
    signals = target_signals(problem, answers, [])
    return TrustReport.of("abc", answers.probabilities, answers.unfamiliar, signals), answers


def test_absent_rare_and_strange():
    known = blobs([150, 6, 0], seed=1)[0]
    strange = np.random.default_rng(0).normal(0, 8, (4, 16))
    trust, answers = report(np.concatenate([known, strange]))
    assert answers.unfamiliar[-4:].all()
    assert answers.unfamiliar[:-4].mean() < 0.03
    trust, _ = report(known)
    assert (trust.verdict, trust.absent) == ("good", ["c"])
    assert trust.mix == pytest.approx({"a": 150 / 156, "b": 6 / 156, "c": 0}, abs=0.01)


def test_a_target_of_noise_is_not_trusted():
    middle = blobs([60] * 3)[0].mean(0)
    assert report(np.random.default_rng(0).normal(middle, 1, (150, 16)))[0].verdict == "poor"
