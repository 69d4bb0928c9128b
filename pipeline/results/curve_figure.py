"""Curves over the epochs: target accuracy across methods, or one run's losses."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.ticker import MaxNLocator

from pipeline.results.figure_files import Sink, drawing
from pipeline.results.palette import colours


def draw(sink: Sink, curves: Mapping[str, np.ndarray], measure: str, first_epoch: int = 0) -> None:
    """Each curve is repeats x epochs. It is drawn as its mean, in a band of the repeats' range."""
    styles = zip(
        cycle(colours(6) / 255),
        cycle("os^Dv"),
        cycle(["-"] * 6 + ["--"] * 6 + [":"] * 6),
        strict=False,
    )
    with drawing(sink, 6.5 + 0.08 * max(map(len, curves)), 4.2) as figure:
        axes, lines = figure.add_subplot(xlabel="Epoch", ylabel=measure), []
        for values, (colour, marker, dashes) in zip(curves.values(), styles, strict=False):
            epochs = first_epoch + np.arange(values.shape[1])
            lines += axes.plot(
                epochs, values.mean(0), color=colour, marker=marker, markersize=4, linestyle=dashes
            )
            axes.fill_between(
                epochs, values.min(0), values.max(0), color=colour, alpha=0.15, linewidth=0
            )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
        figure.legend(lines, curves, loc="outside right center", frameon=False)
