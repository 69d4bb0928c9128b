"""Training a head together with its encoder. The losses and the trainer are those of `fit`."""

from collections.abc import Callable, Sequence
from itertools import batched

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.learn.batches import Loader
from pipeline.learn.checkpoint import Checkpoint, State
from pipeline.learn.fit import plan
from pipeline.learn.network import Head, Outputs
from pipeline.learn.problem import Problem
from pipeline.learn.reversal import Strength
from pipeline.learn.snapshots import watched_rows
from pipeline.learn.step import Learner, Step
from pipeline.learn.trainer import train
from pipeline.runtime.team import Team


class WholeNetwork(nn.Module):
    """Each process encodes its share of a batch; all then see the whole batch's losses."""

    def __init__(self, backbone: nn.Module, head: Head, team: Team) -> None:
        super().__init__()
        self.backbone, self.head, self.team = backbone, head, team

    def forward(self, images: Sequence[Tensor], strength: Strength) -> Outputs:
        features, patch_logits = self.backbone(images, strength)
        outputs: Outputs = self.head(self.team.gather(features))
        return outputs._replace(
            patch_logits=None if patch_logits is None else self.team.gather(patch_logits)
        )


def fit_end_to_end(
    problem: Problem,
    network: WholeNetwork,
    load: Loader,
    target_image: Callable[[int], Tensor],
    checkpoint: Checkpoint,
) -> State:
    """`problem` has the frozen encoder's features, from which any teacher comes."""
    config, team = problem.config, network.team

    @torch.no_grad()
    def watch() -> tuple[np.ndarray, np.ndarray]:
        parts = batched(watched_rows(len(problem.target)).tolist(), config.train.batch_size)
        features = [
            network.backbone.eval()([target_image(row) for row in part])[0] for part in parts
        ]
        return network.head.infer(torch.cat(features).cpu().numpy())

    batches, objective = plan(problem, network.head, load, config.train.seed)
    step = Step(Learner(network, objective), config, batches.steps * config.train.epochs)
    step.forward = team.in_step(step.learner)
    return train(step, batches, watch if team.leads else None, checkpoint)
