"""Turning a list of slides into a list of their tiles."""

from dataclasses import replace

import numpy as np

from pipeline.errors import HistoshiftError, some
from pipeline.patches.patchset import PatchSet
from pipeline.runtime.progress import log, progress
from pipeline.slides import annotations, tiling
from pipeline.slides.records import DEFAULT_MPP, Tile


def tiles_of(files: PatchSet, tile: Tile, mpp: float | None) -> PatchSet:
    """`files` has a row for each slide. `mpp` serves those that state no scale.

    Annotations beside a slide label its tiles; without them, each tile has the slide's label.
    """
    scale = tile.mpp or DEFAULT_MPP
    basis = "as the source's are" if tile.mpp else "the default where the source states no scale"
    log.info(f"Tiles are {tile.side} px at {scale:g} microns a pixel, {basis}.")
    slides, corners, labels = {}, [], []
    with progress("Finding tissue", len(files), "slides") as advance:
        for name, label, own in zip(files.paths, files.labels, files.mpp, strict=True):
            path = files.root / name
            slide, xy = tiling.cut(path, tile.side * scale, own, mpp)
            if mpp and slide.mpp and abs(slide.mpp[0] / mpp - 1) > 0.02:
                log.warning(
                    f"{name} states {slide.mpp[0]:g} microns a pixel, so --mpp does not apply to "
                    "it. To overrule a slide, list it in a manifest with an 'mpp' column."
                )
            drawn = annotations.file_for(name, path.parent)
            labels += annotations.label_tiles(drawn, slide, xy) if drawn else [label] * len(xy)
            slides[name] = slide
            corners.append(xy)
            advance(1)
    if not labels:
        reasons = some(f"{name}: {slide.reason}" for name, slide in slides.items())
        raise HistoshiftError(f"No slide in {files.origin} gives any tiles. {reasons}.")
    groups = [group or name for group, name in zip(files.groups, files.paths, strict=True)]
    rows = np.arange(len(files)).repeat([len(xy) for xy in corners]).tolist()
    return replace(
        replace(files, groups=groups, lines=None).take(rows),
        labels=labels,
        mpp=[scale] * len(rows),
        slides=slides,
        xy=np.concatenate(corners),
        tile_side=tile.side,
    )


def labelled_only(patches: PatchSet) -> PatchSet:
    """Leave out the tiles that lie outside a source's annotations."""
    if not patches.slides or not any(patches.labels):
        return patches
    return patches.take([row for row, label in enumerate(patches.labels) if label])
