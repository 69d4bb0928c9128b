"""Cutting a slide into tiles of one physical size."""

from pathlib import Path

import numpy as np

from pipeline.slides import reader, tissue_map
from pipeline.slides.records import Slide

MAX_TILES = 4_000_000  # with the glass; a 75 x 50 mm slide has 300,000 at the default size
NONE = np.empty((0, 2), np.int64)


def cut(
    path: Path, microns: float, mpp: float | None, fallback: float | None
) -> tuple[Slide, np.ndarray]:
    """Return the slide's record, and the corners of its tissue tiles, each `microns` wide.

    `mpp` overrules the slide's own scale, and `fallback` serves if it states none.
    """
    try:
        slide = reader.handle(path)
        scale = (
            (mpp, mpp) if mpp else reader.stated_mpp(slide) or (fallback and (fallback, fallback))
        )
        if not scale:
            reason = "it states no microns a pixel, or an absurd number. Give them with --mpp"
            return Slide(status="failed", reason=reason), NONE
        left, top, width, height = reader.bounds(slide)
        tile = microns / scale[0], microns / scale[1]
        record = Slide(size=slide.dimensions, mpp=scale, tile=tile, bounds=(left, top))
        shape = int(height / tile[1]), int(width / tile[0])
        if shape[0] * shape[1] > MAX_TILES:
            reason = (
                f"at {scale[0]:g} microns a pixel it has over {MAX_TILES:,} tiles. Check that scale"
            )
            return Slide(status="failed", reason=reason), NONE
        if not min(shape):
            return record.model_copy(
                update={"status": "empty", "reason": "it is smaller than a tile"}
            ), NONE
        picture, lost = reader.read_grid(path, (left, top), tile, shape, tissue_map.SIDE)
    except reader.UnreadableError as error:
        return Slide(status="failed", reason=str(error)), NONE
    # What cannot be read here may be tissue, so it is tried again at full resolution.
    places = np.argwhere(tissue_map.tissue_tiles(picture) | lost)[:, ::-1]
    if not len(places):
        record = record.model_copy(update={"status": "empty", "reason": "it shows no tissue"})
    return record, np.rint(places * tile).astype(np.int64) + np.array([left, top])
