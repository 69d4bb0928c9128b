"""Commands that make inputs and caches: normalize, extract, convert and fetch."""

from typing import Any

import click

from pipeline.commands import options, printing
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
@click.option("--annotated-only", is_flag=True, help="Leave out a source slide's unlabelled tiles.")
@click.option("--shard", metavar="I/N", help="Do one part of N. The last to finish joins them.")
@click.option("--ray", metavar="ADDRESS", help="Encode on a Ray cluster: auto, or HOST:PORT.")
def extract(**given: Any) -> Result:
    """Normalise and encode patches or slides into a feature cache.

    If it is stopped, or the cache is damaged, the same command does what is left.
    """
    from pipeline.stages.extract import extract

    if (cache := extract(**options.with_settings(given))) is None:
        text = f"Shard {given['shard']} is done. {given['output']} appears when all are."
        return Result({"output": given["output"], "finished": False}, text)
    return printing.written_cache(cache)


@verb
@click.argument("source", metavar="FROM", type=options.PATH)
@options.output("TO", "A .zarr or .h5 cache; or a folder, with --layout.")
@click.option(
    "--layout",
    type=click.Choice(["clam", "trident", "stamp"], case_sensitive=False),
    help="Write this tool's files.",
)
@click.option("--encoder", metavar="NAME", help="What made another tool's features.")
@options.together(options.foreign_labels, options.mpp)
def convert(**given: Any) -> Result:
    """Copy features between stores and tools.

    FROM is a cache, an .npz file, or a folder of CLAM's, TRIDENT's or STAMP's features.
    """
    from pipeline.stages.convert import convert

    if (cache := convert(**given)) is None:
        return Result({"output": given["output"]}, f"Wrote {given['output']}")
    return printing.written_cache(cache)


@verb
@click.argument("name", metavar="[DATASET]", required=False)
@click.option(
    "-o", "--output", type=options.PATH, metavar="DIR", default=".", help="[default: here]"
)
@click.option(
    "--catalogue", type=options.PATH, metavar="FILE", help="Another catalogue, as for a mirror."
)
def fetch(name: str | None, **given: Any) -> Result:
    """Download a public data set, or list them."""
    from pipeline.stages.fetch import fetch, read_catalogue

    if name is None:
        known = read_catalogue(given["catalogue"])
        rows = (
            (key, one.about, one.licence, f"{one.bytes / 1e9:.2f}") for key, one in known.items()
        )
        listed = {key: one.model_dump() for key, one in known.items()}
        return Result(listed, printing.table(["data set", "holds", "licence", "GB"], rows, words=3))
    archive, dataset = fetch(name, **given)
    return Result(
        {"archive": archive, **dataset.model_dump()},
        f"{archive} is whole, and is an INPUT as it is.\nLicence: {dataset.licence}\nCite: "
        f"{dataset.citation}",
    )
