"""`tsne`: a figure and its coordinates, from the embeddings in a run folder."""

from pathlib import Path

import numpy as np
from sklearn.manifold import TSNE

from pipeline.classes import rename
from pipeline.errors import HistoshiftError
from pipeline.results import run_folder, tsne_figure
from pipeline.results.run_folder import Run
from pipeline.runtime import outputs
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.progress import log
from pipeline.tables import starts_with, write_table

FIGURE_KINDS = ("png", "svg", "pdf")
COLUMNS = ("domain", "path", "label", "prediction", "x", "y")


def tsne(
    run: PathLike,
    output: PathLike | None = None,
    *,
    points: int = 2000,
    seed: int = 0,
    overwrite: bool = False,
) -> tuple[Path, Path]:
    """Draw up to `points` patches of each domain. Return the paths of the figure and the CSV."""
    opened = Run.open(run)
    figure = Path(output or opened.path / run_folder.TSNE)
    table, kind = figure.with_suffix(".csv"), figure.suffix[1:].lower()
    if kind not in FIGURE_KINDS:
        raise HistoshiftError(f"{figure} names no figure format. End it in .png, .svg or .pdf.")
    outputs.refuse_existing(figure, overwrite, Path.is_file)
    # Another format of the same figure shares the table, so ours is replaced with its figure.
    outputs.refuse_existing(table, True, lambda path: starts_with(path, COLUMNS))

    saved, classes = opened.arrays(run_folder.EMBEDDINGS), opened.record.classes
    rows: list[tuple[str, str, str, str]] = []
    features = []
    for domain in run_folder.DOMAINS:
        listed = opened.listing(domain)
        labels = rename(listed["label"], opened.record.class_map, classes)
        chosen = np.sort(np.random.default_rng(seed).permutation(len(saved[domain]))[:points])
        features.append(saved[domain][chosen])
        for row, guess in zip(
            saved[f"{domain}_rows"][chosen], saved[f"{domain}_predictions"][chosen], strict=True
        ):
            rows.append((domain, listed["path"][row], labels[row], classes[guess]))

    log.info(f"Running t-SNE on {len(rows):,} patches.")
    coordinates = embed(np.concatenate(features), seed)
    labelled = all(label for _, _, label, _ in rows)
    names = [label if labelled or domain == "source" else guess for domain, _, label, guess in rows]
    note = f"Target patches are coloured by their {'labels' if labelled else 'predicted class'}"
    is_target = np.array([row[0] == "target" for row in rows])
    with outputs.whole_or_nothing(figure) as picture, outputs.whole_or_nothing(table) as numbers:
        tsne_figure.draw(picture, kind, coordinates, is_target, names, note)
        write_table(
            numbers,
            COLUMNS,
            ((*row, f"{x:.4f}", f"{y:.4f}") for row, (x, y) in zip(rows, coordinates, strict=True)),
        )
    return figure, table


def embed(features: np.ndarray, seed: int) -> np.ndarray:
    if not np.ptp(features, axis=0).any():  # one point, many times over
        return np.zeros((len(features), 2))
    perplexity = min(30, max(1, (len(features) - 1) / 3))
    return np.asarray(TSNE(perplexity=perplexity, random_state=seed).fit_transform(features))
