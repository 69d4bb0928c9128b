"""Accuracy across labs. FOLDER holds tasks/NAME/source.csv and tasks/NAME/target-MIX.csv.

Target labels only score the results. Caches are kept in benchmarks/work, and reused.
"""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path

import click
import torch

from benchmarks import studies, summaries
from benchmarks.cases import Case, cases
from benchmarks.studies import STUDIES, Task
from pipeline.config import Config, load_config, parse_settings


def listed(study: str, task: Task) -> list:
    return [(row, (task.cases[0].task, mix), done) for row, mix, done in STUDIES[study](task)]


def for_each_task(work: Callable, found: list[Case], config: Config, seeds: int) -> list:
    """Give each core its own tasks: these networks are too small to share among cores."""
    tasks = [
        Task(list(own), config, range(seeds)) for _, own in groupby(found, lambda case: case.task)
    ]
    workers = min(torch.get_num_threads(), len(tasks))
    with ProcessPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        return list(pool.map(work, tasks))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--study",
    "chosen",
    multiple=True,
    default=["recipe"],
    show_default=True,
    type=click.Choice([*STUDIES, "hold-out"]),
)
@click.option("--config", default="default", show_default=True)
@click.option("--encoder", default="resnet50.tv_in1k", show_default=True)
@click.option("--set", "assignments", multiple=True, metavar="SECTION.KEY=VALUE")
@click.option("--seeds", default=1, show_default=True, help="For the recipe and systems studies.")
def main(
    folder: Path, chosen: list[str], config: str, encoder: str, assignments: list[str], seeds: int
) -> None:
    settings = {"encoder.name": encoder, **parse_settings(assignments)}
    extracted: dict[str, list[Case]] = {}
    for study in chosen:
        name = "paper" if study == "systems" else config
        resolved = load_config(name, settings)
        found = extracted[name] = extracted.get(name) or list(cases(folder, resolved))
        click.echo(f"\n== {study}: {name}, {encoder}; accuracy / balanced accuracy in percent\n")
        if study == "hold-out":
            click.echo(summaries.hold_out(for_each_task(studies.grid, found, resolved, 1)))
            continue
        rows: dict[str, summaries.Cases] = {}
        repeats = seeds if study in ("recipe", "systems") else 1
        for results in for_each_task(partial(listed, study), found, resolved, repeats):
            for row, case, done in results:
                rows.setdefault(name if study == "recipe" else row, {})[case] = done
        if study == "recipe":
            click.echo(summaries.case_table(rows[name]) + "\n")
        if study == "systems":
            click.echo(summaries.seed_table(rows))
            continue
        click.echo(summaries.accuracy_table(rows, by_mix=study != "stress") + "\n")
        if study in ("recipe", "stress"):
            trials = [one for own in rows.values() for one in own.values()]
            click.echo(summaries.trust_tables(trials))


if __name__ == "__main__":
    main()
