"""`tsne`: a figure and its coordinates, from the embeddings in a run folder."""

from collections.abc import Sequence
from pathlib import Path

from pipeline.results import run_folder, tsne_figure
from pipeline.results.figure_files import kind_of
from pipeline.results.run_folder import Run
from pipeline.runtime import outputs
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.progress import log
from pipeline.stages.embedded import Embedded
from pipeline.tables import write_table

COLUMNS = ("domain", "path", "label", "prediction", "x", "y")


def tsne(
    run: PathLike,
    output: PathLike | None = None,
    *,
    epochs: Sequence[int] = (),
    points: int = 2000,
    seed: int = 0,
    overwrite: bool = False,
) -> tuple[Path, Path]:
    """Draw up to `points` patches of each domain; or the same target patches at each of `epochs`.

    Return the paths of the figure and of the CSV file.
    """
    opened = Run.open(run)
    figure = Path(output or opened.path / (run_folder.TSNE_EPOCHS if epochs else run_folder.TSNE))
    table, kind = figure.with_suffix(".csv"), kind_of(figure)
    outputs.refuse_existing(figure, overwrite, Path.is_file)
    # Another format of the same figure shares the table, so ours is replaced with its figure.
    outputs.refuse_existing(table, True, lambda path: outputs.begins_with(path, ",".join(COLUMNS)))

    log.info("Running t-SNE.")
    embedded = Embedded(opened)
    layouts = (
        embedded.at_epochs(epochs, points, seed)
        if epochs
        else {None: embedded.both_domains(points, seed)}
    )
    panels = {
        "" if epoch is None else f"Epoch {epoch}": one.points for epoch, one in layouts.items()
    }
    rows = (
        (
            dot.domain,
            dot.key,
            dot.label,
            dot.prediction,
            f"{x:.4f}",
            f"{y:.4f}",
            *([epoch] if epochs else []),
        )
        for epoch, layout in layouts.items()
        for dot, (x, y) in zip(layout.dots, layout.xy, strict=True)
    )
    title = f"t-SNE of bottleneck features\n{next(iter(layouts.values())).note}"
    with outputs.whole_or_nothing(figure) as picture, outputs.whole_or_nothing(table) as numbers:
        tsne_figure.draw((picture, kind), panels, opened.record.classes, title)
        write_table(numbers, [*COLUMNS, *(["epoch"] if epochs else [])], rows)
    return figure, table
