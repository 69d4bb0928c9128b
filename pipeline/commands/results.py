"""Commands that read what is stored: evaluate, audit, tsne, figures, report and info."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from pipeline.commands import options, printing
from pipeline.commands.verb import Result, verb


@verb
@click.argument("run", type=options.PATH)
@options.labels
@options.config
def evaluate(**given: Any) -> Result:
    """Score a run's saved predictions."""
    from pipeline.stages.evaluate import evaluate

    scores = evaluate(**options.with_settings(given))
    return Result(asdict(scores), printing.scores(scores))


@verb
@click.argument("run", type=options.PATH)
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    metavar="FILE",
    help="A .png, .svg or .pdf.  [default: RUN/tsne.png]",
)
@click.option(
    "--points",
    type=click.IntRange(1),
    default=2000,
    show_default=True,
    help="The most from each domain.",
)
@options.at_epochs
@options.seed
@options.overwrite
def tsne(**given: Any) -> Result:
    """Draw both domains' features, and write the coordinates."""
    from pipeline.stages.tsne import tsne

    figure, table = tsne(**given)
    return Result({"figure": figure, "coordinates": table}, f"Wrote {figure} and {table}")


@verb
@click.argument("run", type=options.PATH)
@click.option("--labels", type=options.PATH, metavar="FILE", help="The filled CSV.")
@click.option(
    "--count", type=click.IntRange(1, 1000), default=100, show_default=True, help="Patches to pick."
)
@click.option("--images", type=options.PATH, metavar="INPUT", help="The target, if it has moved.")
@options.together(options.seed, options.overwrite)
def audit(run: Path, labels: Path | None, **given: Any) -> Result:
    """Pick patches to label; then estimate accuracy from them."""
    from pipeline.stages.audit import estimate, pick

    if labels:
        found = estimate(run, labels)
        return Result(asdict(found), printing.audited(found))
    table, sheet, names = pick(run, **given)
    return Result(
        {"table": table, "sheet": sheet, "labels": names},
        f"Look at {sheet}, and fill the 'label' column of {table} with: {', '.join(names)}.\n"
        f"Then run: {shlex.join(['histoshift', 'audit', str(run), '--labels', str(table)])}",
    )


@verb
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=options.PATH)
@options.output("DIR", "The folder to draw in.")
@click.option(
    "--format",
    "formats",
    multiple=True,
    default=["png"],
    callback=options.words,
    metavar="png,svg,pdf",
    help="[default: png]",
)
@options.together(options.at_epochs, options.labels)
def figures(**given: Any) -> Result:
    """Draw the paper's figures.

    The t-SNEs and sample patches are the first run's. The convergence curves are every run's.
    """
    from pipeline.stages.figures import figures

    files = figures(**given)
    return Result({"figures": files}, "\n".join(f"Wrote {file}" for file in files))


@verb
@click.argument("run", type=options.PATH)
@click.option(
    "-o", "--output", type=options.PATH, metavar="FILE", help="[default: RUN/report.html]"
)
@options.together(options.labels, options.overwrite)
def report(**given: Any) -> Result:
    """Write a run's report again, as when labels have come."""
    from pipeline.stages.report import report

    page = report(**given)
    return Result({"report": page}, f"Wrote {page}")


@verb
@click.argument("path", type=options.PATH)
@click.option("--verify", is_flag=True, help="Read all of a cache or run, and check it.")
def info(**given: Any) -> Result:
    """Say what a cache, run or input holds."""
    from pipeline.stages.info import info

    facts = info(**given)
    return Result(facts, printing.facts(facts))
