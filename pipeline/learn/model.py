"""What a run saves: the head, the source-only classifier, and the check for strange patches."""

from copy import deepcopy
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import nn

from pipeline.learn.discriminant import SHARPNESS, Discriminant, sample_by_class
from pipeline.learn.familiarity import Familiarity
from pipeline.learn.network import Head
from pipeline.learn.problem import Problem
from pipeline.learn.whitening import Whitening

_SOURCE_ROWS = 4096


class Answers(NamedTuple):
    probabilities: np.ndarray
    source_only: np.ndarray  # its probabilities
    unfamiliar: np.ndarray


class Model(nn.Module):
    def __init__(
        self, head: Head, whitening: Whitening, discriminant: Discriminant, familiarity: Familiarity
    ) -> None:
        super().__init__()
        self.head, self.whitening, self.discriminant = head, whitening, discriminant
        self.familiarity = familiarity

    @classmethod
    def around(cls, head: Head, problem: Problem) -> Self:
        """Complete `head`, from the features that it reads."""
        source = problem.source
        whitening, discriminant = deepcopy(source.classifier)
        rows = sample_by_class(source.labels, _SOURCE_ROWS)
        labelled = whitening(source.features[rows, 0]), source.labels[rows]
        target = whitening(problem.sampled)
        familiarity = Familiarity.fit(discriminant.centres, *labelled, target, problem.mix)
        return cls(head, whitening, discriminant, familiarity).to(head.temperature.device)

    @classmethod
    def restore(cls, arrays: dict[str, np.ndarray]) -> Self:
        head = Head.shaped_for(
            {
                name.removeprefix("head."): one
                for name, one in arrays.items()
                if name.startswith("head.")
            }
        )
        classes, width = arrays["discriminant.centres"].shape
        model = cls(
            head,
            Whitening(*arrays["whitening.basis"].shape),
            Discriminant(width, classes),
            Familiarity(width, classes),
        )
        model.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return model.eval()

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: one.cpu().contiguous().numpy() for name, one in self.state_dict().items()}

    @torch.inference_mode()
    def answer(self, rows: np.ndarray) -> Answers:
        """Answer for each of N x D rows, whatever the others are."""
        whitened = self.whitening(torch.tensor(rows, device=self.head.temperature.device))
        source_only = (SHARPNESS * self.discriminant(whitened)).cpu().double().softmax(1)
        return Answers(
            self.head.infer(rows)[1], source_only.numpy(), self.familiarity(whitened).cpu().numpy()
        )
