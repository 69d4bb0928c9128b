"""Units of length, as types that cannot be mixed up."""

from typing import NewType

Pixels = NewType("Pixels", int)
MicronsPerPixel = NewType("MicronsPerPixel", float)
MPP_RANGE = (0.01, 50.0)
type Scales = tuple[float | None, float | None]  # microns a pixel, for the source and the target
