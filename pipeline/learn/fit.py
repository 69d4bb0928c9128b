"""From arrays to a trained head."""

import numpy as np
import torch

from pipeline.config import Config
from pipeline.learn.batches import CachedBatches
from pipeline.learn.network import Head
from pipeline.learn.objective import Objective
from pipeline.learn.trainer import History, train


def fit_head(
    source: np.ndarray,
    labels: np.ndarray,
    target: np.ndarray | None,
    config: Config,
    device: torch.device,
) -> tuple[Head, History]:
    """Train on rows x views x D float32 features. `labels` number the classes from 0."""
    classes = int(labels.max()) + 1
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.manual_seed(config.train.seed)
        head = Head(source.shape[2], config.network.bottleneck, classes).to(device)
        objective = Objective(config, classes).to(device)
        batches = CachedBatches(
            torch.from_numpy(source).to(device),
            torch.from_numpy(labels).to(device),
            None
            if target is None or not config.losses.adapts
            else torch.from_numpy(_in_own_order(target)).to(device),
            config.train.batch_size,
        )
        head.standardise_like(batches.source[:, 0])
        history = train(head, objective, batches, config.train)
    return head.eval(), history


def _in_own_order(target: np.ndarray) -> np.ndarray:
    """Sort rows by their values: class folders set their order, and must not reach training."""
    order: np.ndarray = np.argsort(target[:, 0].sum(1, dtype=np.float64), kind="stable")
    return np.asarray(target[order])
