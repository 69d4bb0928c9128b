"""Commands that train or apply a model: adapt, run, predict, compare and demo."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from pipeline.commands import options, printing
from pipeline.commands.verb import Result, verb
from pipeline.runtime.pages import use_huge_pages

domains = options.together(
    click.argument("source", type=options.PATH),
    click.argument("target", type=options.PATH),
    options.output("RUN", "The run folder to write."),
)


@verb
@click.option("--from-cache", is_flag=True, help="SOURCE and TARGET are caches (the default).")
@click.option("--end-to-end", is_flag=True, help="They are inputs, and the encoder trains too.")
@click.option("--init", type=options.PATH, metavar="RUN", help="End to end: start from this run.")
@options.together(domains, options.training, options.encoding, options.config)
@options.together(options.foreign_labels, options.both_mpp, options.device)
def adapt(
    from_cache: bool, end_to_end: bool, init: Path | None, labels: Path | None, **given: Any
) -> Result:
    """Train on a labelled source and an unlabelled target."""
    if end_to_end and (from_cache or labels):
        raise click.UsageError("--end-to-end goes with neither --from-cache nor --labels.")
    if init and not end_to_end:
        raise click.UsageError("--init needs --end-to-end.")
    if end_to_end:
        use_huge_pages()
        from pipeline.stages.fine_tune import fine_tune

        done = fine_tune(**options.with_settings(given), init=init)
        return printing.finished_run(*done) if done else Result({}, "")
    from pipeline.stages.adapt import adapt

    return printing.finished_run(*adapt(**options.with_settings(given), labels=labels))


@verb
@options.together(domains, options.encoding, options.training, options.config)
@options.together(options.both_mpp, options.device)
def run(**given: Any) -> Result:
    """Extract two inputs and adapt, in one go.

    The caches stay in RUN/caches, and are reused while their images and settings are unchanged.
    """
    from pipeline.stages.run import run

    return printing.finished_run(*run(**options.with_settings(given)))


@verb
@click.argument("run", type=options.PATH)
@click.argument("source", metavar="INPUT_OR_CACHE", type=options.PATH)
@options.output("FILE", "A .csv file; or, for slides, a .geojson file or a folder.")
@options.together(options.weights, options.precision, options.mpp, options.device)
def predict(**given: Any) -> Result:
    """Apply a run's model to more patches or slides of the target lab."""
    from pipeline.stages.predict import predict

    return printing.predicted(predict(**given), given["output"])


@verb
@click.argument("source", type=options.PATH)
@click.argument("target", type=options.PATH)
@options.output("DIR", "The folder for the runs and tables.")
@click.option(
    "--methods",
    multiple=True,
    callback=options.words,
    metavar="NAME,NAME",
    help="Configs.  [default: the six that run on caches]",
)
@click.option(
    "--seeds", type=click.IntRange(1, 100), default=3, show_default=True, help="How many."
)
@click.option(
    "--encoders",
    multiple=True,
    callback=options.words,
    metavar="NAME,NAME",
    help="Run each method with each.",
)
@click.option("--both-directions", is_flag=True, help="Also swap the source and the target.")
@click.option(
    "--ablations", is_flag=True, help="Add each of the paper's losses alone, and left out."
)
@click.option(
    "--backbones", is_flag=True, help="Add `paper` with each of the paper's five encoders."
)
@click.option("--end-to-end", is_flag=True, help="Fine-tune the encoder in every run.")
@options.together(
    options.encoding, options.epochs, options.settings, options.both_mpp, options.device
)
def compare(methods: list[str], seeds: int, **given: Any) -> Result:
    """Score methods over seeds, on two labelled inputs or caches.

    The same command resumes it, and adds any new methods or seeds.
    """
    if given["end_to_end"]:
        use_huge_pages()
    from pipeline.config import CACHED_SYSTEMS
    from pipeline.results.comparison import HEADINGS, MARKDOWN
    from pipeline.stages.compare import compare

    rows = compare(
        **options.with_settings(given), methods=methods or CACHED_SYSTEMS, seeds=range(seeds)
    )
    table = printing.table(HEADINGS, (row.cells() for row in rows), words=4)
    return Result(
        {"output": given["output"], "rows": [asdict(row) for row in rows]},
        f"{table}\n\nWrote {given['output'] / MARKDOWN}",
    )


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
        f"The run is in {done.run}; start with report.html, predictions.csv and "
        f"{done.figure.name}.",
    )
