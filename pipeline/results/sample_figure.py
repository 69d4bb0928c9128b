"""Sample patches: a row for each class; each domain before and after normalisation."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageOps

from pipeline.results.figure_files import Sink, drawing

_SIDE, _GAP = 192, 8


def draw(
    sink: Sink, classes: Sequence[str], columns: Mapping[str, Mapping[str, Sequence[np.ndarray]]]
) -> None:
    """`columns` holds, under each heading, a few patches of each class."""
    most = max(len(patches) for column in columns.values() for patches in column.values())
    with drawing(sink, 1.5 + 1.15 * most * len(columns), 0.5 + 1.15 * len(classes)) as figure:
        grid = figure.subplots(len(classes), len(columns), squeeze=False)
        for name, row in zip(classes, grid, strict=True):
            row[0].set_ylabel(name, rotation=0, ha="right", va="center")
            for axes, column in zip(row, columns.values(), strict=True):
                strip = Image.new("RGB", (most * (_SIDE + _GAP) - _GAP, _SIDE), "white")
                for at, pixels in enumerate(column.get(name, ())):
                    strip.paste(
                        ImageOps.fit(Image.fromarray(pixels), (_SIDE, _SIDE)),
                        (at * (_SIDE + _GAP), 0),
                    )
                axes.imshow(strip)
                axes.set(xticks=[], yticks=[], frame_on=False)
        for axes, heading in zip(grid[0], columns, strict=True):
            axes.set_title(heading, fontsize=11)
