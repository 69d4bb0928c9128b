"""The head that stage two trains, and that a run saves."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.learn.discriminant import SHARPNESS, Discriminant
from pipeline.learn.reversal import Strength
from pipeline.learn.whitening import Whitening

_ROWS_AT_A_TIME = 4096
_LOGIT_WEIGHT = 2  # in an embedding, so that a few logits count about as much as all of f


class Outputs(NamedTuple):
    features: Tensor  # f, N x width
    logits: Tensor  # z, N x K
    bridges: Tensor | None = None  # bridges x N x K
    patch_logits: Tensor | None = None  # TVT's, N x the rest


class Head(nn.Module):
    """x' = whitening(x); f = ReLU(BatchNorm(Linear(x'))); z = Linear(f) - the bridges' mean.

    With a discriminant, its logits are added to z, and the classifier starts at zero. Training
    then begins at the source-only model, and only learns how to depart from it. Without a
    bottleneck, f is x' and the classifier starts at zero too, as in TVT.
    """

    temperature: Tensor

    def __init__(
        self,
        whitening: Whitening,
        discriminant: Discriminant | None,
        classes: int,
        bottleneck: int | None,
        bridges: int,
    ) -> None:
        super().__init__()
        self.whitening, self.discriminant = whitening, discriminant
        self.bottleneck, width = nn.Sequential(), len(whitening.mean)
        if bottleneck:
            self.bottleneck.extend(
                [nn.Linear(width, bottleneck), nn.BatchNorm1d(bottleneck), nn.ReLU()]
            )
        self.classifier = nn.Linear(bottleneck or width, classes)
        self.bridges = nn.ModuleList(
            nn.Linear(bottleneck or width, classes) for _ in range(bridges)
        )
        self.register_buffer("temperature", torch.ones(()))
        if discriminant is not None or not bottleneck:
            self.forget_classes()

    def forget_classes(self) -> None:
        nn.init.zeros_(self.classifier.weight)
        nn.init.zeros_(self.classifier.bias)

    @classmethod
    def shaped_for(cls, arrays: dict[str, np.ndarray]) -> Self:
        """Return an untrained head into which `arrays`, a head's state, will load."""
        classes, inner = arrays["classifier.weight"].shape
        width, rank = arrays["whitening.basis"].shape
        return cls(
            Whitening(width, rank),
            Discriminant(width, classes) if "discriminant.centres" in arrays else None,
            classes,
            inner if "bottleneck.0.weight" in arrays else None,
            sum(f"bridges.{at}.weight" in arrays for at in range(2)),
        )

    def forward(self, x: Tensor, strength: Strength = 0) -> Outputs:
        """Take N x D features. `strength` is for networks that hold a discriminator."""
        whitened = self.whitening(x)
        features = self.bottleneck(whitened)
        logits, bridges = self.classifier(features), None
        if self.discriminant is not None:
            logits = logits + SHARPNESS * self.discriminant(whitened)
        if self.bridges:
            bridges = torch.stack([bridge(features) for bridge in self.bridges])
            logits = logits - bridges.mean(0)
        return Outputs(features, logits, bridges)

    @torch.inference_mode()
    def infer(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's embedding and class probabilities, which depend on no other row."""
        self.eval()
        parts = [
            self(torch.tensor(part, dtype=torch.float32, device=self.temperature.device))[:2]
            for part in np.split(rows, range(_ROWS_AT_A_TIME, len(rows), _ROWS_AT_A_TIME))
        ]
        features, logits = (torch.cat(column).cpu() for column in zip(*parts, strict=True))
        if self.discriminant is not None:  # f is then only a correction, and hides the easy classes
            features = torch.cat([features, _LOGIT_WEIGHT * logits], 1)
        return features.numpy(), (logits.double() / self.temperature.item()).softmax(1).numpy()
