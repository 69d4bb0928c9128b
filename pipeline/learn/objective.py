"""The weighted sum of losses that a config names."""

from torch import Tensor, nn

from pipeline.config import Config
from pipeline.learn.losses.cdan import Cdan
from pipeline.learn.losses.ce import ce
from pipeline.learn.losses.im import im
from pipeline.learn.losses.kernel import gaussian_kernels
from pipeline.learn.losses.mcc import mcc
from pipeline.learn.losses.mmd import mmd
from pipeline.learn.losses.plmmd import plmmd
from pipeline.learn.reversal import reversal_strength


class Objective(nn.Module):
    def __init__(self, config: Config, classes: int) -> None:
        super().__init__()
        self.config, self.weights = config.losses, config.losses.weights
        if "cdan" in self.weights:
            sizes = config.network.bottleneck, classes, config.network.discriminator
            self.cdan = Cdan(*sizes, self.config.cdan_entropy_weights)

    def forward(
        self, features: Tensor, logits: Tensor, labels: Tensor, done: float
    ) -> dict[str, Tensor]:
        """Return each term, and their weighted sum as `loss`. The source's rows come first."""
        n, p = len(labels), logits.softmax(1)
        if self.weights.keys() & {"mmd", "plmmd"}:
            kernels = gaussian_kernels(features)
        formulas = {
            "ce": lambda: ce(logits[:n], labels),
            "cdan": lambda: self.cdan(features, p, n, reversal_strength(done)),
            "im": lambda: im(p[n:]),
            "mcc": lambda: mcc(logits[n:], self.config.mcc_temperature),
            "mmd": lambda: mmd(kernels, n),
            "plmmd": lambda: plmmd(kernels, labels, p[n:]),
        }
        terms = {name: formulas[name]() for name in self.weights}
        return {"loss": sum(self.weights[name] * term for name, term in terms.items()), **terms}
