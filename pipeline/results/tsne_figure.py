"""The paper's t-SNE figure: a hue a class, light circles for source, dark squares for target."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

# Okabe and Ito's colours, then two of Paul Tol's: colour-blind readers can tell them apart.
_HUES = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
    "#555555",
    "#332288",
    "#882255",
)
_LEGEND_ROWS = 26


def draw(
    path: Path,
    kind: str,
    points: np.ndarray,
    is_target: np.ndarray,
    names: Sequence[str],
    note: str,
) -> None:
    """Save a figure of N x 2 `points` in the format `kind`. `names` gives each point's class."""
    classes = sorted(set(names))
    many = colormaps["turbo"](np.linspace(0.05, 0.95, len(classes)))[:, :3]
    hues = np.array([to_rgb(hue) for hue in _HUES]) if len(classes) <= len(_HUES) else many
    area = float(np.clip(20_000 / len(points), 6, 40))
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}):
        columns = -(-2 * len(classes) // _LEGEND_ROWS)
        figure = Figure(figsize=(6.5 + 2.2 * columns, 6.5), layout="constrained")
        axes = figure.add_subplot(
            xticks=[], yticks=[], title=f"t-SNE of bottleneck features\n{note}"
        )
        handles, texts = [], []
        for name, hue in zip(classes, hues, strict=False):
            for target, marker, shade in ((False, "o", 0.5 + 0.5 * hue), (True, "s", 0.8 * hue)):
                chosen = points[(np.array(names) == name) & (is_target == target)]
                if len(chosen):
                    axes.scatter(
                        chosen[:, 0],
                        chosen[:, 1],
                        s=area,
                        color=shade,
                        marker=marker,
                        linewidths=0,
                        zorder=1 + target,
                    )
                    handles.append(Line2D([], [], color=shade, marker=marker, linestyle=""))
                    texts.append(f"{'Target' if target else 'Source'}: {name}")
        figure.legend(handles, texts, loc="outside right center", ncols=columns, frameon=False)
        figure.savefig(path, format=kind, dpi=200)
