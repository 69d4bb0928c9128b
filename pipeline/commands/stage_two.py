"""Commands that train or apply a model: adapt, run, predict and demo."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from pipeline.commands import options, printing
from pipeline.commands.verb import Result, verb

domains = options.together(
    click.argument("source", type=options.PATH),
    click.argument("target", type=options.PATH),
    options.output("RUN", "The run folder to write."),
)


@verb
@click.option(
    "--from-cache",
    is_flag=True,
    expose_value=False,
    help="SOURCE and TARGET are caches (the default).",
)
@options.together(domains, options.training, options.encoder, options.config, options.device)
def adapt(**given: Any) -> Result:
    """Train on a labelled and an unlabelled cache."""
    from pipeline.stages.adapt import adapt

    return printing.finished_run(*adapt(**options.with_settings(given)))


@verb
@options.together(domains, options.encoding, options.training, options.config, options.device)
@click.option(
    "--mpp", type=float, nargs=2, metavar="SOURCE TARGET", help="Microns a pixel of each input."
)
def run(mpp: tuple[float, float] | None, **given: Any) -> Result:
    """Extract two inputs and adapt, in one go.

    The caches stay in RUN/caches, and are reused while their images and settings are unchanged.
    """
    from pipeline.stages.run import run

    return printing.finished_run(*run(**options.with_settings(given), mpp=mpp or (None, None)))


@verb
@click.argument("run", type=options.PATH)
@click.argument("source", metavar="INPUT_OR_CACHE", type=options.PATH)
@options.output("FILE", "The CSV file to write.")
@options.together(options.weights, options.precision, options.mpp, options.device)
def predict(precision: str | None, **given: Any) -> Result:
    """Apply a run's model to more patches of the target lab."""
    from pipeline.stages.predict import predict

    return printing.predicted(predict(**given, precision=precision or "auto"), given["output"])


@verb
@click.option(
    "-o", "--output", type=options.PATH, metavar="DIR", default="demo-output", show_default=True
)
@options.device
def demo(output: Path, device: str) -> Result:
    """Run both stages on synthetic tissue, with ResNet-18."""
    from pipeline.stages.demo import NOTICE, demo

    done = demo(output, device=device)
    return Result(
        {"synthetic": True, **asdict(done)},
        f"Accuracy on the second lab: {done.adapted.accuracy:.1%} adapted, "
        f"{done.source_only.accuracy:.1%} source-only.\n{NOTICE}\n"
        f"The run is in {done.run}; start with predictions.csv and {done.figure.name}.",
    )
