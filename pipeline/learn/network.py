"""The head that stage two trains, and that a run saves."""

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.learn.discriminant import SHARPNESS, Discriminant
from pipeline.learn.whitening import Whitening

_ROWS_AT_A_TIME = 4096


class Head(nn.Module):
    """x' = whitening(x); f = ReLU(BatchNorm(Linear(x'))); z = Linear(f).

    With a discriminant, its logits are added to z, and the classifier starts at zero. Training
    then begins at the source-only model, and only learns how to depart from it.
    """

    temperature: Tensor

    def __init__(
        self, whitening: Whitening, discriminant: Discriminant | None, width: int, classes: int
    ) -> None:
        super().__init__()
        self.whitening, self.discriminant = whitening, discriminant
        self.bottleneck = nn.Sequential(
            nn.Linear(len(whitening.mean), width), nn.BatchNorm1d(width), nn.ReLU()
        )
        self.classifier = nn.Linear(width, classes)
        self.register_buffer("temperature", torch.ones(()))
        if discriminant is not None:
            nn.init.zeros_(self.classifier.weight)
            nn.init.zeros_(self.classifier.bias)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features f and the logits z."""
        whitened = self.whitening(x)
        features = self.bottleneck(whitened)
        logits = self.classifier(features)
        if self.discriminant is not None:
            logits = logits + SHARPNESS * self.discriminant(whitened)
        return features, logits

    @torch.inference_mode()
    def infer(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's features and class probabilities, which depend on no other row."""
        self.eval()
        parts = [
            self(torch.tensor(part, dtype=torch.float32, device=self.temperature.device))
            for part in np.split(rows, range(_ROWS_AT_A_TIME, len(rows), _ROWS_AT_A_TIME))
        ]
        features, logits = (torch.cat(column).cpu() for column in zip(*parts, strict=True))
        return features.numpy(), (logits.double() / self.temperature.item()).softmax(1).numpy()
