"""The config of an end-to-end run that starts from another run."""

from pipeline.config import Config, ConfigLike, Settings, load_config
from pipeline.errors import HistoshiftError
from pipeline.results.run_folder import CONFIG, Run
from pipeline.stages.contradiction import refuse_contradiction

_OF_THE_HEAD = ("bottleneck", "bridges", "discriminant")


def config_for(start: Run, config: ConfigLike | None, settings: Settings | None) -> Config:
    """Take stage one and the head's shape from `start`; with no `config`, the rest too."""
    record, asked = start.record, settings or {}
    before = load_config(start.file(CONFIG))
    resolved = load_config(config or before, asked)
    refuse_contradiction(record.spec, start.path, resolved, asked)
    if resolved.network.bridges != before.network.bridges:
        raise HistoshiftError(
            f"The head of {start.path} has {before.network.bridges} bridges, and this config has "
            f"{resolved.network.bridges}. Give --init a run of the same method."
        )
    taken = {
        **{f"network.{name}": getattr(before.network, name) for name in _OF_THE_HEAD},
        **{f"stain.{name}": value for name, value in before.stain},
        "network.stages": record.stages,
        "encoder.name": record.spec.encoder,
        "encoder.stages": record.spec.stages,
        "encoder.size": record.spec.size,
        "encoder.weights": asked.get("encoder.weights") or start.weights,
        "classes.map": record.class_map | resolved.classes.map,
    }
    return load_config(resolved, taken)
