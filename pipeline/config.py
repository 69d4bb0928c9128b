"""Configs: one YAML file covers both stages. `configs/paper.yaml` holds every setting."""

import reprlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from pipeline.errors import HistoshiftError, suggest
from pipeline.resources import CONFIGS, DATA
from pipeline.runtime.outputs import PathLike
from pipeline.spec import Record, Stage, StainMethod, StainScope
from pipeline.units import Pixels
from pipeline.yaml_files import parse_yaml, read_yaml

type Stages = Annotated[tuple[Stage, ...], Field(min_length=1)]
type Width = Annotated[int, Field(ge=1, le=8192)]
type Settings = Mapping[str, Any]  # {"section.key": value}
CACHED_SYSTEMS = ("source-only", "dann", "cdan", "gvb-gd", "chatty-mcc", "paper")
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
    bottleneck: Width | None
    bridges: Annotated[int, Field(ge=0, le=2)]
    discriminator: Width
    discriminant: bool
    shrinkage: PositiveFloat


class TeacherConfig(Record):
    neighbours: Annotated[int, Field(ge=1, le=100)]
    smoothing: Annotated[float, Field(ge=0, le=0.99)]
    own_share: Annotated[float, Field(ge=0, le=1)]
    recentring: Annotated[float, Field(ge=0, le=1)]
    border_axes: Annotated[int, Field(ge=0, le=256)]
    mix: bool


class LossesConfig(Record):
    ce: PositiveFloat
    cdan: NonNegativeFloat
    im: NonNegativeFloat
    mcc: NonNegativeFloat
    mmd: NonNegativeFloat
    plmmd: NonNegativeFloat
    distil: NonNegativeFloat
    dann: NonNegativeFloat
    gvb: NonNegativeFloat
    bridge: NonNegativeFloat
    discriminator_bridge: NonNegativeFloat
    transport: NonNegativeFloat
    patch: NonNegativeFloat
    mcc_temperature: PositiveFloat
    cdan_entropy_weights: bool

    @property
    def weights(self) -> dict[str, float]:
        """Give the weight of each loss that is in use."""
        weights = self.model_dump(exclude={"mcc_temperature", "cdan_entropy_weights"})
        return {name: weight for name, weight in weights.items() if weight}

    @property
    def adapts(self) -> bool:
        """Tell whether the target enters training at all."""
        return self.weights.keys() != {"ce"}


class TrainConfig(Record):
    epochs: PositiveInt
    min_epoch_steps: PositiveInt
    max_epoch_steps: PositiveInt | None
    batch_size: Annotated[int, Field(ge=2, le=4096)]
    optimiser: Literal["adamw", "sgd"]
    schedule: Literal["constant", "cosine"]
    learning_rate: PositiveFloat
    discriminator_learning_rate: PositiveFloat | None
    weight_decay: NonNegativeFloat
    max_gradient_norm: PositiveFloat | None
    check_seeds: Annotated[int, Field(ge=0, le=20)]
    seed: Annotated[int, Field(ge=0, lt=2**32)]


class FineTuneConfig(Record):
    learning_rate: PositiveFloat
    freeze_batch_norm: bool
    checkpointing: Literal["auto"] | bool


class ClassesConfig(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    map: dict[str, str | None]  # None leaves a class out


class Config(Record):
    stain: StainConfig
    encoder: EncoderConfig
    views: ViewsConfig
    network: NetworkConfig
    teacher: TeacherConfig
    losses: LossesConfig
    train: TrainConfig
    fine_tune: FineTuneConfig
    classes: ClassesConfig

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        losses, bridges = self.losses, self.network.bridges
        if losses.discriminator_bridge and not losses.gvb:
            raise ValueError("losses.discriminator_bridge needs losses.gvb")
        if (losses.gvb or losses.bridge) and not bridges:
            raise ValueError("losses.gvb and losses.bridge need network.bridges=1 or 2")
        if losses.transport and bridges != 2:
            raise ValueError("losses.transport needs network.bridges=2")
        if losses.patch and self.encoder.size is None:
            raise ValueError("losses.patch needs an encoder.size")
        return self


type ConfigLike = PathLike | Config


def load_config(config: ConfigLike = "default", settings: Settings | None = None) -> Config:
    """Read a named or user's config, then apply `settings` to it."""
    tree = config.model_dump() if isinstance(config, Config) else _read(config, Path(), ())
    for name, value in (settings or {}).items():
        section, _, key = name.partition(".")
        _merge(tree, {section: {key: str(value) if isinstance(value, Path) else value}}, "--set")
    if isinstance(name := tree.get("classes", {}).get("map"), str):
        tree["classes"]["map"] = _read_class_map(name, Path())
    try:
        return Config.model_validate(tree)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"][:2]))
        if not name:
            raise HistoshiftError(f"In this config, {first['ctx']['error']}.") from None
        if first["type"] == "missing":
            raise HistoshiftError(f"The config lacks {name}. Add `extends: default`.") from None
        raise HistoshiftError(
            f"The setting {name} cannot be {reprlib.repr(first['input'])}. {first['msg']}."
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
        settings[name.strip()] = parse_yaml(value, f"--set {name}")
    return settings


def _read(name: PathLike, folder: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    path = _find(name, CONFIGS, folder, "config")
    if path.resolve() in children or len(children) > 20:
        raise HistoshiftError(f"{path} extends itself. Point `extends` at another config.")
    own = read_yaml(path)
    if not isinstance(own, dict):
        raise HistoshiftError(f"{path} is not a config: it needs sections such as `train:`.")
    parent = own.pop("extends", "default")
    tree = _read(str(parent), path.parent, (*children, path.resolve())) if parent else {}
    _merge(tree, own, path)
    for section, key in _PATH_SETTINGS:
        if isinstance(value := (own.get(section) or {}).get(key), str):
            tree[section][key] = str(path.parent / Path(value.replace("\\", "/")).expanduser())
    if isinstance(value := (own.get("classes") or {}).get("map"), str):
        tree["classes"]["map"] = _read_class_map(value.replace("\\", "/"), path.parent)
    return tree


def _read_class_map(name: str, folder: Path) -> Any:
    path = _find(name, DATA / "class-maps", folder, "class map")
    if not isinstance(found := read_yaml(path), dict):
        raise HistoshiftError(f"{path} is not a class map: it needs lines such as `TUM: tumour`.")
    return found


def _find(name: PathLike, home: Path, folder: Path, kind: str) -> Path:
    """Return the shipped file of this name, or else the user's, relative to `folder`."""
    shipped = {path.stem: path for path in home.glob("*.yaml")}
    path = shipped.get(str(name).lower(), folder / name)
    if not path.is_file():
        raise HistoshiftError(f"There is no {kind} or file '{name}'. {suggest(str(name), shipped)}")
    return path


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
