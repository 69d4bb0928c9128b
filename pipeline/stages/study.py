"""The rows of a comparison: which config each one trains."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.config import Config, Settings, load_config, with_options
from pipeline.encoders.loading import full_name
from pipeline.errors import HistoshiftError

PAPER_BACKBONES = ("resnet50", "resnet101", "resnet152", "vit-b16", "convmixer")
ADAPTING_LOSSES = ("cdan", "im", "mcc", "mmd", "plmmd")


@dataclass(frozen=True)
class Method:
    name: str
    config: Config
    end_to_end: bool

    @property
    def folder(self) -> Path:
        parts = self.config.encoder.name, f"{self.name}{'-end-to-end' * self.end_to_end}"
        return Path(*(re.sub(r"[^\w.+-]+|^\.", "-", part) for part in parts))


def methods_of(
    names: Sequence[str],
    encoders: Sequence[str],
    settings: Settings | None,
    *,
    ablations: bool,
    backbones: bool,
    end_to_end: bool,
) -> list[Method]:
    """List each method with each encoder. TVT is always end to end."""
    recipes: list[tuple[str, str, Settings]] = [
        (Path(name).name.removesuffix(".yaml"), name, {}) for name in names
    ]
    if ablations:
        for loss in ADAPTING_LOSSES:
            others = {f"losses.{one}": 0 for one in ADAPTING_LOSSES if one != loss}
            recipes += [
                (f"{loss} alone", "paper", others),
                (f"paper without {loss}", "paper", {f"losses.{loss}": 0}),
            ]
    pairs = [(encoder, recipe) for encoder in encoders or [""] for recipe in recipes]
    pairs += [(encoder, ("paper", "paper", {})) for encoder in PAPER_BACKBONES if backbones]
    methods: dict[Path, Method] = {}
    for encoder, (name, base, changes) in pairs:
        config = load_config(
            base, {**with_options(settings, {"encoder.name": encoder or None}), **changes}
        )
        config = load_config(config, {"encoder.name": full_name(config.encoder.name)})
        method = Method(name, config, end_to_end or bool(config.losses.patch))
        if methods.setdefault(method.folder, method) != method:
            raise HistoshiftError(f"Two methods are named '{name}'. Rename one of their files.")
    return list(methods.values())
