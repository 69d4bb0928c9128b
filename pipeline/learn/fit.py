"""From a Problem to a trained head."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial

import torch

from pipeline.config import Config
from pipeline.errors import HistoshiftError
from pipeline.learn.batches import Batches, Loader, Sampler, cached_loader
from pipeline.learn.checkpoint import State
from pipeline.learn.graphed_step import GraphedStep, can_record
from pipeline.learn.network import Head
from pipeline.learn.objective import Objective
from pipeline.learn.problem import Problem
from pipeline.learn.snapshots import watched_rows
from pipeline.learn.step import Learner, Step
from pipeline.learn.teacher import firmed
from pipeline.learn.trainer import train
from pipeline.learn.whitening import Whitening

EVEN_SHARE = 0.1  # of a source batch, so that a class that seems absent is not forgotten


def fit_head(
    problem: Problem, device: torch.device, seed: int, *, watched: bool = False
) -> tuple[Head, State | None]:
    """Train on the cached features. If `watched`, the state has each epoch's snapshot."""
    config = problem.config
    refuse_uncacheable(config)
    with seeded(seed, device):
        head = new_head(problem).to(device)
        if config.network.discriminant and not config.losses.adapts:
            return head.eval(), None  # training on the source alone makes it worse in other labs
        domains = [problem.source.features, problem.target][: 1 + config.losses.adapts]
        load = cached_loader(domains, device)
        batches, objective = plan(problem, head, load, seed, config.train.min_epoch_steps)
        kind = GraphedStep if can_record(config, device) else Step
        step = kind(Learner(head, objective), config, batches.steps * config.train.epochs)
        watch = None
        if watched:
            rows = problem.target[watched_rows(len(problem.target)), 0]
            watch = partial(head.infer, rows.numpy())
        state = train(step, batches, watch)
    calibrate(head, problem, problem.sampled)
    return head, state


def refuse_uncacheable(config: Config) -> None:
    if config.losses.patch:
        raise HistoshiftError(
            "TVT (losses.patch) trains a ViT's own attention, so it cannot run on cached features. "
            "Give the images to `adapt --end-to-end`."
        )


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for this block alone."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


def new_head(problem: Problem, *, standardised: bool = True) -> Head:
    source, network = problem.source, problem.config.network
    if network.discriminant:
        return Head(
            *deepcopy(source.classifier), source.classes, network.bottleneck, network.bridges
        )
    whitening = Whitening(source.features.shape[2])
    if standardised:
        whitening.standardise(source.features[:, 0])
    head = Head(whitening, None, source.classes, network.bottleneck, network.bridges)
    # IM and MCC would harden a random classifier's guesses, and can lock two classes in swapped.
    # Bridges start at random in any case, as their authors have them.
    if (problem.config.losses.im or problem.config.losses.mcc) and not network.bridges:
        head.forget_classes()
    return head


def plan(
    problem: Problem, head: Head, load: Loader, seed: int, min_steps: int = 1
) -> tuple[Batches, Objective]:
    """Return the batches and the objective that the config asks for."""
    config, source, device = problem.config, problem.source, head.temperature.device
    target = teacher = mix = chances = None
    if config.losses.adapts:
        target = Sampler(len(problem.order))
        if config.losses.distil:
            teacher = firmed(problem.teacher).to(device)
        if config.teacher.mix:
            mix = (1 - EVEN_SHARE) * problem.mix + EVEN_SHARE / source.classes
            chances = (mix / source.labels.bincount())[source.labels]
    rows = max(len(source.labels), target.count if target else 0)
    batches = Batches(
        Sampler(len(source.labels), chances),
        source.labels.to(device),
        target,
        problem.order,
        teacher,
        load,
        config.train.batch_size,
        epoch_steps(rows, config, min_steps),
        torch.Generator().manual_seed(seed),
    )
    return batches, Objective(config, head.classifier.in_features, source.classes, mix).to(device)


def epoch_steps(rows: int, config: Config, least: int = 1) -> int:
    steps = max(-(-rows // config.train.batch_size), least)
    return min(steps, config.train.max_epoch_steps or steps)


@torch.no_grad()
def calibrate(head: Head, problem: Problem, sampled: torch.Tensor) -> None:
    """Make the head as sure as its teacher, on `sampled`: its input for the problem's sample.

    IM and MCC make it surer, but no more right.
    """
    head.temperature.fill_(1)
    if problem.config.losses.distil:
        logits = head.eval()(sampled.to(head.temperature.device)).logits.cpu()
        choices = 2 ** torch.linspace(-2, 3, 101)
        confidence = torch.stack(
            [(logits / choice).softmax(1).amax(1).mean() for choice in choices]
        )
        wanted = problem.teacher[problem.sample].amax(1).mean()
        head.temperature.copy_(choices[(confidence - wanted).abs().argmin()])
