"""Configs: one YAML file covers both stages. `configs/paper.yaml` holds every setting."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from pipeline.errors import HistoshiftError, suggest
from pipeline.resources import CONFIGS
from pipeline.runtime.outputs import PathLike
from pipeline.spec import Record, Stage, StainMethod, StainScope
from pipeline.units import Pixels

type Stages = Annotated[tuple[Stage, ...], Field(min_length=1)]
type Settings = Mapping[str, Any]  # {"section.key": value}
_PATH_SETTINGS = (("encoder", "weights"), ("stain", "reference"))


class StainConfig(Record):
    method: StainMethod
    scope: StainScope
    reference: str | None


class EncoderConfig(Record):
    name: str
    weights: str | None
    stages: Stages
    size: Annotated[Pixels, Field(ge=32, le=2048)] | None
    precision: Literal["auto", "fp32", "bf16", "int8"]


class ViewsConfig(Record):
    count: Annotated[int, Field(ge=1, le=64)]
    flip: bool
    stain: Annotated[float, Field(ge=0, le=2)]
    saturation: Annotated[float, Field(ge=0, le=1)]
    blur: Annotated[float, Field(ge=0, le=8)]
    noise: Annotated[float, Field(ge=0, le=64)]
    zoom: Annotated[float, Field(ge=1, le=4)]


class NetworkConfig(Record):
    stages: Stages
    bottleneck: PositiveInt
    discriminator: PositiveInt
    discriminant: bool
    shrinkage: PositiveFloat


class TeacherConfig(Record):
    neighbours: Annotated[int, Field(ge=1, le=100)]
    smoothing: Annotated[float, Field(ge=0, le=0.99)]
    prior: Annotated[float, Field(ge=0, le=1)]
    mix: bool


class LossesConfig(Record):
    ce: PositiveFloat
    cdan: NonNegativeFloat
    im: NonNegativeFloat
    mcc: NonNegativeFloat
    mmd: NonNegativeFloat
    plmmd: NonNegativeFloat
    distil: NonNegativeFloat
    mcc_temperature: PositiveFloat
    cdan_entropy_weights: bool

    @property
    def weights(self) -> dict[str, float]:
        """Give the weight of each loss that is in use."""
        names = ("ce", "cdan", "im", "mcc", "mmd", "plmmd", "distil")
        return {name: getattr(self, name) for name in names if getattr(self, name)}

    @property
    def adapts(self) -> bool:
        """Tell whether the target enters training at all."""
        return self.weights.keys() != {"ce"}


class TrainConfig(Record):
    epochs: PositiveInt
    min_epoch_steps: PositiveInt
    max_epoch_steps: PositiveInt | None
    batch_size: Annotated[int, Field(ge=2)]
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    check_seeds: Annotated[int, Field(ge=0, le=20)]
    seed: Annotated[int, Field(ge=0, lt=2**32)]


class ClassesConfig(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    map: dict[str, str]


class Config(Record):
    stain: StainConfig
    encoder: EncoderConfig
    views: ViewsConfig
    network: NetworkConfig
    teacher: TeacherConfig
    losses: LossesConfig
    train: TrainConfig
    classes: ClassesConfig


type ConfigLike = PathLike | Config


def load_config(config: ConfigLike = "default", settings: Settings | None = None) -> Config:
    """Read a named or user's config, then apply `settings` to it."""
    tree = config.model_dump() if isinstance(config, Config) else _read(config, Path(), ())
    for name, value in (settings or {}).items():
        section, _, key = name.partition(".")
        _merge(tree, {section: {key: str(value) if isinstance(value, Path) else value}}, "--set")
    try:
        return Config.model_validate(tree)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"][:2]))
        if first["type"] == "missing":
            raise HistoshiftError(f"The config lacks {name}. Add `extends: default`.") from None
        raise HistoshiftError(
            f"The setting {name} cannot be {first['input']!r}. {first['msg']}."
        ) from None


def with_options(settings: Settings | None, options: Settings) -> Settings:
    """Add the options that were given, which win over `settings`."""
    return {
        **(settings or {}),
        **{key: value for key, value in options.items() if value is not None},
    }


def parse_settings(assignments: Iterable[str]) -> Settings:
    """Turn `section.key=value` texts into settings. Values are read as in a config file."""
    settings = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise HistoshiftError(f"--set takes section.key=value, and '{assignment}' has no '='.")
        settings[name.strip()] = _parse(value, f"--set {name}")
    return settings


class _Loader(yaml.BaseLoader):
    """Keeps scalars as text, so that classes named `no` or `01` survive, and refuses repeats."""

    def construct_scalar(self, node: Any) -> Any:
        if node.style is None and node.value in ("", "~", "null"):
            return None
        return super().construct_scalar(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{name}' is given twice", problem_mark=key.start_mark
                )
            seen.add(name)
        return super().construct_mapping(node, deep)


def _parse(text: str | bytes, origin: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise HistoshiftError(f"{origin} is not valid YAML{line}: {error.problem}.") from None
    except yaml.YAMLError:
        raise HistoshiftError(f"{origin} is not UTF-8 text. Save it as UTF-8.") from None


def _read(name: PathLike, folder: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    shipped = {path.stem: path for path in CONFIGS.glob("*.yaml")}
    path = shipped.get(str(name), folder / name)
    if not path.is_file():
        raise HistoshiftError(f"There is no config or file '{name}'. {suggest(str(name), shipped)}")
    if path.resolve() in children:
        raise HistoshiftError(f"{path} extends itself. Point `extends` at another config.")
    own = _parse(path.read_bytes(), path) or {}
    if not isinstance(own, dict):
        raise HistoshiftError(f"{path} is not a config: it needs sections such as `train:`.")
    parent = own.pop("extends", "default")
    tree = _read(str(parent), path.parent, (*children, path.resolve())) if parent else {}
    _merge(tree, own, path)
    for section, key in _PATH_SETTINGS:
        if isinstance(value := (own.get(section) or {}).get(key), str):
            tree[section][key] = str(path.parent / Path(value).expanduser())
    return tree


def _merge(tree: dict[str, Any], changes: dict[str, Any], origin: object) -> None:
    known = {
        f"{section}.{key}"
        for section, field in Config.model_fields.items()
        for key in getattr(field.annotation, "model_fields", ())
    }
    for section, values in changes.items():
        if section not in Config.model_fields:
            hint = suggest(str(section), {*Config.model_fields, *known, "extends"})
            raise HistoshiftError(f"{origin} has an unknown key '{section}'. {hint}")
        if not isinstance(values, dict | None):
            raise HistoshiftError(f"In {origin}, '{section}' must hold `key: value` lines.")
        for key, value in (values or {}).items():
            if (name := f"{section}.{key}") not in known:
                raise HistoshiftError(
                    f"{origin} has an unknown key '{name}'. {suggest(name, known)}"
                )
            tree.setdefault(section, {})[key] = value
