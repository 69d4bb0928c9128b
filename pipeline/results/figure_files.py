"""What every figure shares: its formats, and that users' text stays text."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from pipeline.errors import HistoshiftError

KINDS = ("png", "svg", "pdf")
type Sink = tuple[Path | IO[bytes], str]  # where to save, and in which format


def kind_of(path: Path) -> str:
    if (kind := path.suffix[1:].lower()) not in KINDS:
        raise HistoshiftError(f"{path} names no figure format. End it in .png, .svg or .pdf.")
    return kind


@contextmanager
def drawing(sink: Sink, width: float, height: float) -> Iterator[Figure]:
    """Give a figure of this size in inches, and save it afterwards."""
    style: Any = {"text.parse_math": False, "svg.fonttype": "none", "pdf.fonttype": 42}
    with rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an SVG's reader supplies the font
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        figure.savefig(sink[0], format=sink[1], dpi=min(200, 8000 / max(width, height)))
