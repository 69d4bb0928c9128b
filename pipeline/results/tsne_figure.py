"""The paper's t-SNE figures: a hue a class, light circles for source, dark squares for target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.lines import Line2D
from sklearn.manifold import TSNE
from threadpoolctl import threadpool_limits

from pipeline.results.figure_files import Sink, drawing
from pipeline.results.palette import colours

_LEGEND_ROWS, _PANELS_A_ROW = 26, 4


@dataclass(frozen=True)
class Points:
    xy: np.ndarray
    is_target: np.ndarray
    names: Sequence[str]  # each one's class


def embed(features: np.ndarray, seed: int, iterations: int = 1000) -> np.ndarray:
    features = features.astype(np.float32)
    if len(features) < 3 or not np.ptp(features, axis=0).any():  # there is no shape to show
        return np.zeros((len(features), 2))
    perplexity = min(30, max(1, (len(features) - 1) / 3))
    start = "pca" if features.shape[1] > 1 else "random"
    method = TSNE(perplexity=perplexity, max_iter=iterations, init=start, random_state=seed)
    # On a busy machine, threads that wait for each other at every short step take minutes.
    with threadpool_limits(1):
        return np.asarray(method.fit_transform(features))


def draw(sink: Sink, panels: Mapping[str, Points], classes: Sequence[str], title: str) -> None:
    """Draw each panel under its own title. `classes` come first among the colours."""
    names = list(
        dict.fromkeys([*classes, *sorted({name for one in panels.values() for name in one.names})])
    )
    legend: dict[str, Line2D] = {}
    side = 6.5 if len(panels) == 1 else 4
    across, down = min(len(panels), _PANELS_A_ROW), -(-len(panels) // _PANELS_A_ROW)
    columns = -(-2 * len(names) // _LEGEND_ROWS)
    with drawing(sink, side * across + 2.2 * columns, side * down + 0.4) as figure:
        for at, (heading, points) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(down, across, at, xticks=[], yticks=[], title=heading)
            area, own = float(np.clip(3000 * side / len(points.xy), 6, 40)), np.array(points.names)
            for name, hue in zip(names, colours(len(names)) / 255, strict=True):
                for target, marker, shade in (
                    (False, "o", 0.5 + 0.5 * hue),
                    (True, "s", 0.8 * hue),
                ):
                    x, y = points.xy[(own == name) & (points.is_target == target)].T
                    if len(x):
                        axes.scatter(
                            x,
                            y,
                            s=area,
                            color=shade,
                            marker=marker,
                            linewidths=0,
                            zorder=1 + target,
                        )
                        handle = Line2D([], [], color=shade, marker=marker, linestyle="")
                        legend[f"{'Target' if target else 'Source'}: {name}"] = handle
        figure.suptitle(title)
        figure.legend(
            legend.values(), legend, loc="outside right center", ncols=columns, frameon=False
        )
