"""A cache's spec overrules a config's stage one. It may not overrule what was asked for by name."""

from pipeline.config import Config, Settings
from pipeline.errors import HistoshiftError
from pipeline.spec import FeatureSpec
from pipeline.stain.reference import stain_spec


def refuse_contradiction(spec: FeatureSpec, owner: object, config: Config, asked: Settings) -> None:
    stain, encoder = config.stain, config.encoder
    both = {
        "encoder.name": lambda: (_full_name(encoder.name), spec.encoder),
        "encoder.size": lambda: (encoder.size, spec.size),
        "encoder.stages": lambda: (tuple(sorted(encoder.stages)), spec.stages),
        "stain.method": lambda: (stain.method, spec.stain.method),
        "stain.scope": lambda: (stain.scope, spec.stain.scope),
        "stain.reference": lambda: (
            stain_spec(stain.model_copy(update={"method": spec.stain.method})).reference,
            spec.stain.reference,
        ),
    }
    for name in sorted(both.keys() & asked.keys()):
        wanted, held = both[name]()
        if wanted != held:
            raise HistoshiftError(
                f"{name} is set to {wanted}, but {owner} has {held}. Leave out that setting."
            )


def _full_name(name: str) -> str:
    from pipeline.encoders.loading import full_name  # timm is slow to import, and seldom needed

    return full_name(name)
