"""The `histoshift` command."""

import click

from pipeline import __version__
from pipeline.commands.results import audit, evaluate, figures, info, report, tsne
from pipeline.commands.stage_one import convert, extract, fetch, normalize
from pipeline.commands.stage_two import adapt, compare, demo, predict, run


@click.group(
    commands=[
        *(normalize, extract, convert, fetch),
        *(adapt, run, predict, compare, demo),
        *(evaluate, audit, tsne, figures, report, info),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="histoshift")
def main() -> None:
    """Adapt an H&E patch classifier to another lab, without that lab's labels.

    An INPUT is a folder of class folders, a flat folder, a zip of either, a CSV manifest, or
    slides.
    """
