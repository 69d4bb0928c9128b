"""From a Problem to a trained head."""

from copy import deepcopy

import torch
from torch import Tensor

from pipeline.learn.batches import CachedBatches, Domain
from pipeline.learn.network import Head
from pipeline.learn.objective import Objective
from pipeline.learn.problem import Problem
from pipeline.learn.trainer import History, train
from pipeline.learn.whitening import Whitening

EVEN_SHARE = 0.1  # of a source batch, so that a class that seems absent is not forgotten


def fit_head(problem: Problem, device: torch.device, seed: int) -> tuple[Head, History]:
    config, source = problem.config, problem.source
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.manual_seed(seed)
        head = _untrained(problem).to(device)
        if config.network.discriminant and not config.losses.adapts:
            return head.eval(), []  # training on the source alone makes it worse in other labs

        target = teacher = mix = chances = None
        if config.losses.adapts:
            target = Domain(problem.target.to(device))
            if config.losses.distil:
                teacher = problem.teacher.to(device)
            if config.teacher.mix:
                mix = (1 - EVEN_SHARE) * problem.mix + EVEN_SHARE / source.classes
                chances = (mix / source.labels.bincount())[source.labels]
        labelled = Domain(source.features.to(device), chances), source.labels.to(device)
        batches = CachedBatches(*labelled, target, teacher, config.train.batch_size)
        objective = Objective(config, source.classes, mix).to(device)
        history = train(head, objective, batches, config.train)
    if teacher is not None:
        _calibrate(
            head.eval(), problem.target[problem.sample, 0].to(device), teacher[problem.sample]
        )
    return head.eval(), history


def _untrained(problem: Problem) -> Head:
    source, network = problem.source, problem.config.network
    if network.discriminant:
        return Head(*deepcopy(source.classifier), network.bottleneck, source.classes)
    whitening = Whitening(source.features.shape[2])
    whitening.standardise(source.features[:, 0])
    return Head(whitening, None, network.bottleneck, source.classes)


@torch.no_grad()
def _calibrate(head: Head, rows: Tensor, teacher: Tensor) -> None:
    """Make the head as sure as the teacher is. IM and MCC make it surer, but no more right."""
    logits = head(rows)[1]
    choices = 2 ** torch.linspace(-2, 3, 101, device=rows.device)
    confidence = torch.stack([(logits / choice).softmax(1).amax(1).mean() for choice in choices])
    head.temperature.copy_(choices[(confidence - teacher.amax(1).mean()).abs().argmin()])
