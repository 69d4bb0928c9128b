"""The options that commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
PATH = click.Path(path_type=Path, readable=False)
# Options that are short for a setting.
_SETTINGS = {
    "encoder": "encoder.name",
    "weights": "encoder.weights",
    "precision": "encoder.precision",
    "views": "views.count",
    "epochs": "train.epochs",
    "seed": "train.seed",
}


def words(_context: object, _option: object, given: tuple[str, ...]) -> list[str]:
    """Read an option that may be repeated, or given as a list with commas."""
    return [part.strip() for text in given for part in text.split(",") if part.strip()]


def numbers(context: object, option: object, given: tuple[str, ...]) -> list[int]:
    try:
        return [int(word) for word in words(context, option, given)]
    except ValueError:
        raise click.BadParameter("give whole numbers, such as 0,4,6") from None


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def output(metavar: str, text: str) -> Decorator:
    return together(
        click.option("-o", "--output", type=PATH, metavar=metavar, required=True, help=text),
        overwrite,
    )


def with_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Fold --set, and the options that are short for a setting, into one `settings` argument."""
    from pipeline.config import parse_settings, with_options

    short = {setting: given.get(option) for option, setting in _SETTINGS.items()}
    rest = {name: value for name, value in given.items() if name not in _SETTINGS}
    if rest.get("config") is None:
        rest.pop("config", None)
    return rest | {"settings": with_options(parse_settings(given["settings"]), short)}


overwrite = click.option(
    "--overwrite", is_flag=True, help="Replace an earlier output of this kind."
)
seed = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
device = click.option("--device", default="auto", show_default=True, help="cpu, cuda or cuda:N.")
mpp = click.option(
    "--mpp", type=float, help="Microns a pixel, for patches or slides that state none."
)
weights = click.option(
    "--weights", metavar="FILE", help="The encoder's weights: torch or safetensors."
)
precision = click.option(
    "--precision",
    type=click.Choice(["auto", "fp32", "bf16", "int8"]),
    help="auto is the fastest that stays close to fp32, the reference.",
)
both_mpp = click.option(
    "--mpp",
    multiple=True,
    type=float,
    callback=lambda _context, _option, given: (given[0], given[-1]) if given else (None, None),
    help="Microns a pixel, where none are stated. Twice: the source's, then the target's.",
)
settings = click.option(
    "--set", "settings", multiple=True, metavar="SECTION.KEY=VALUE", help="Change one setting."
)
config = together(
    click.option(
        "--config",
        metavar="NAME_OR_FILE",
        help="A shipped recipe, such as paper, or a YAML file.  [default: default]",
    ),
    settings,
)
labels = click.option(
    "--labels",
    type=PATH,
    metavar="INPUT_OR_CACHE",
    help="The target's.  [default: those that it came with]",
)
foreign_labels = click.option(
    "--labels",
    type=PATH,
    metavar="TABLE_OR_DIR",
    help="For another tool's features: a CSV file, or a folder of QuPath GeoJSON.",
)
at_epochs = click.option(
    "--epochs",
    multiple=True,
    callback=numbers,
    metavar="N,N",
    help="Draw the same target patches at these epochs.",
)
encoder = together(
    click.option(
        "--encoder",
        metavar="NAME",
        help="A timm model, or a short name such as resnet50 or uni.  [default: resnet152.tv_in1k]",
    ),
    weights,
)
encoding = together(
    encoder,
    click.option("--views", type=int, metavar="N", help="The patch and N - 1 variations of it."),
    precision,
)
epochs = click.option("--epochs", type=int, metavar="N", help="How long to train.")
training = together(
    epochs,
    click.option("--seed", type=int, metavar="N", help="The seed of training."),
)
