"""The weighted sum of losses that a config names."""

from typing import cast

from torch import Tensor, nn

from pipeline.config import Config
from pipeline.learn.batches import Batch
from pipeline.learn.losses.cdan import Cdan
from pipeline.learn.losses.ce import ce
from pipeline.learn.losses.distil import distil
from pipeline.learn.losses.im import im
from pipeline.learn.losses.kernel import gaussian_kernels
from pipeline.learn.losses.mcc import mcc
from pipeline.learn.losses.mmd import mmd
from pipeline.learn.losses.plmmd import plmmd
from pipeline.learn.reversal import reversal_strength


class Objective(nn.Module):
    mix: Tensor | None

    def __init__(self, config: Config, classes: int, mix: Tensor | None = None) -> None:
        """`mix` is the share of each class to expect in the target; without it, all are equal."""
        super().__init__()
        self.config, self.weights = config.losses, config.losses.weights
        self.register_buffer("mix", mix)
        if "cdan" in self.weights:
            sizes = config.network.bottleneck, classes, config.network.discriminator
            self.cdan = Cdan(*sizes, self.config.cdan_entropy_weights)

    def forward(
        self, features: Tensor, logits: Tensor, batch: Batch, done: float
    ) -> dict[str, Tensor]:
        """Return each term, and their weighted sum as `loss`."""
        labels = batch.labels
        n, p = len(labels), logits.softmax(1)
        if self.weights.keys() & {"mmd", "plmmd"}:
            kernels = gaussian_kernels(features)
        formulas = {
            "ce": lambda: ce(logits[:n], labels),
            "cdan": lambda: self.cdan(features, p, n, reversal_strength(done)),
            "im": lambda: im(p[n:], self.mix),
            "mcc": lambda: mcc(logits[n:], self.config.mcc_temperature, self.mix),
            "mmd": lambda: mmd(kernels, n),
            "plmmd": lambda: plmmd(kernels, labels, p[n:]),
            "distil": lambda: distil(logits[n:], cast(Tensor, batch.teacher)),
        }
        terms = {name: formulas[name]() for name in self.weights}
        return {"loss": sum(self.weights[name] * term for name, term in terms.items()), **terms}
