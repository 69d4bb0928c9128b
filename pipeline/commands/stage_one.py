"""Commands that read images: normalize and extract."""

from typing import Any

import click

from pipeline.commands import options
from pipeline.commands.verb import Result, verb


@verb
@click.argument("source", metavar="INPUT", type=options.PATH)
@options.output("DIR", "The folder to write.")
@click.option(
    "--reference", metavar="IMAGE_OR_INPUT", help="Whose stains to take.  [default: built in]"
)
@click.option(
    "--scope", type=click.Choice(["patch", "group", "cohort"]), help="What stains are fitted on."
)
@click.option(
    "--backend", type=click.Choice(["torch", "staintools"]), default="torch", show_default=True
)
@options.together(options.config, options.mpp, options.device)
def normalize(**given: Any) -> Result:
    """Write stain-normalised copies of patches."""
    from pipeline.stages.normalize import normalize

    record = normalize(**options.with_settings(given))
    return Result(
        {"output": given["output"], **record.model_dump(mode="json")},
        f"Wrote {record.patches:,} patches to {given['output']}",
    )


@verb
@click.argument("source", metavar="INPUT", type=options.PATH)
@options.output("CACHE", "A path that ends in .zarr or .h5.")
@click.option("--like", type=options.PATH, metavar="CACHE", help="Take this cache's feature spec.")
@options.together(options.encoding, options.config, options.mpp, options.device)
def extract(**given: Any) -> Result:
    """Normalise and encode patches into a feature cache.

    If it is stopped, the same command resumes it.
    """
    from pipeline.stages.extract import extract
    from pipeline.stages.info import info

    cache = extract(**options.with_settings(given))
    return Result(
        {"output": cache.path, **info(cache.path)},
        f"Wrote the features of {cache.readable.sum():,} patches to {cache.path}",
    )
