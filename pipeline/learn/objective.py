"""The weighted sum of losses that a config names."""

from typing import cast

from torch import Tensor, nn

from pipeline.config import Config
from pipeline.learn.batches import Batch
from pipeline.learn.losses.bridge import bridge
from pipeline.learn.losses.cdan import Cdan
from pipeline.learn.losses.ce import ce
from pipeline.learn.losses.dann import Dann
from pipeline.learn.losses.distil import distil
from pipeline.learn.losses.gvb import Gvb
from pipeline.learn.losses.im import im
from pipeline.learn.losses.kernel import gaussian_kernels
from pipeline.learn.losses.mcc import mcc
from pipeline.learn.losses.mmd import mmd
from pipeline.learn.losses.patch import patch
from pipeline.learn.losses.plmmd import plmmd
from pipeline.learn.losses.transport import transport
from pipeline.learn.network import Outputs
from pipeline.learn.reversal import Strength


class Objective(nn.Module):
    mix: Tensor | None

    def __init__(self, config: Config, width: int, classes: int, mix: Tensor | None = None) -> None:
        """`mix` is the share of each class to expect in the target; without it, all are equal."""
        super().__init__()
        self.config, self.weights = config.losses, config.losses.weights
        self.register_buffer("mix", mix)
        hidden = config.network.discriminator
        if "cdan" in self.weights:
            self.cdan = Cdan(width, classes, hidden, self.config.cdan_entropy_weights)
        if "dann" in self.weights:
            self.dann = Dann(width, hidden)
        if "gvb" in self.weights:
            self.gvb = Gvb(classes, hidden)

    def forward(self, outputs: Outputs, batch: Batch, strength: Strength) -> dict[str, Tensor]:
        """Return each term, and their weighted sum as `loss`."""
        features, logits, labels = outputs.features, outputs.logits, batch.labels
        n, p, bridges = len(labels), logits.softmax(1), cast(Tensor, outputs.bridges)
        if self.weights.keys() & {"mmd", "plmmd"}:
            kernels = gaussian_kernels(features)
        if "gvb" in self.weights:
            adversarial, gap = self.gvb(
                (logits + bridges.mean(0) - bridges).softmax(2), n, strength
            )
        formulas = {
            "ce": lambda: ce(logits[:n], labels),
            "cdan": lambda: self.cdan(features, p, n, strength),
            "im": lambda: im(p[n:], self.mix),
            "mcc": lambda: mcc(logits[n:], self.config.mcc_temperature, self.mix),
            "mmd": lambda: mmd(kernels, n),
            "plmmd": lambda: plmmd(kernels, labels, p[n:]),
            "distil": lambda: distil(logits[n:], cast(Tensor, batch.teacher)),
            "dann": lambda: self.dann(features, n, strength),
            "gvb": lambda: adversarial,
            "bridge": lambda: bridge(bridges),
            "discriminator_bridge": lambda: bridge(gap),
            "transport": lambda: transport(*bridges),
            "patch": lambda: patch(cast(Tensor, outputs.patch_logits), n),
        }
        terms = {name: formulas[name]() for name in self.weights}
        return {"loss": sum(self.weights[name] * term for name, term in terms.items()), **terms}
