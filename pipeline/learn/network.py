"""The head that stage two trains, and that a run saves."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

_ROWS_AT_A_TIME = 4096


class Head(nn.Module):
    """Standardise; f = ReLU(BatchNorm(Linear(x))); z = Linear(f)."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int, bottleneck: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.bottleneck = nn.Sequential(
            nn.Linear(width, bottleneck), nn.BatchNorm1d(bottleneck), nn.ReLU()
        )
        self.classifier = nn.Linear(bottleneck, classes)

    @classmethod
    def restore(cls, arrays: dict[str, np.ndarray]) -> Self:
        classes, bottleneck = arrays["classifier.weight"].shape
        head = cls(len(arrays["mean"]), bottleneck, classes)
        head.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return head.eval()

    def standardise_like(self, rows: Tensor) -> None:
        deviation, self.mean = torch.std_mean(rows, 0, correction=0)
        # A column that barely varies here may vary in the target, and must not swamp the rest.
        self.scale = deviation.clamp(min=0.05 * deviation.mean())
        self.scale[self.scale == 0] = 1

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features f and the logits z."""
        features = self.bottleneck((x - self.mean) / self.scale)
        return features, self.classifier(features)

    @torch.inference_mode()
    def infer(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's features and class probabilities, which depend on no other row."""
        self.eval()
        parts = [
            self(torch.tensor(part, dtype=torch.float32, device=self.mean.device))
            for part in np.split(rows, range(_ROWS_AT_A_TIME, len(rows), _ROWS_AT_A_TIME))
        ]
        features, logits = (torch.cat(column).cpu() for column in zip(*parts, strict=True))
        return features.numpy(), logits.double().softmax(1).numpy()
