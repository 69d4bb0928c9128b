"""Synthetic slides: patches laid out on glass, saved as a pyramidal TIFF."""

import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

GLASS = 243


def write_mosaic(
    path: Path,
    cells: Mapping[tuple[int, int], np.ndarray | None],
    shape: tuple[int, int],
    mpp: float | None,
    reductions: tuple[int, ...] = (8,),
) -> Path:
    """`cells` has a square patch for some (row, column). None is an area that was never scanned."""
    side = next(len(one) for one in cells.values() if one is not None)
    glass = np.full((side, side, 3), GLASS, np.uint8)
    encoded_glass = cache(lambda: zlib.compress(glass))

    def tiles():
        for place in np.ndindex(shape):
            if place not in cells:
                yield encoded_glass()
            else:
                patch = cells[place]
                yield (b"" if patch is None else zlib.compress(np.ascontiguousarray(patch), 1))

    common = {"photometric": "rgb", "compression": "zlib", "metadata": None}
    scale = {"resolution": (1e4 / mpp,) * 2, "resolutionunit": "centimeter"} if mpp else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        file.write(
            tiles(),
            shape=(shape[0] * side, shape[1] * side, 3),
            dtype=np.uint8,
            tile=(side, side),
            **common,
            **scale,
        )
        for reduction in reductions:
            small = side // reduction
            level = np.full((shape[0] * small, shape[1] * small, 3), GLASS, np.uint8)
            for (row, column), patch in cells.items():
                if patch is not None:
                    level[row * small :, column * small :][:small, :small] = Image.fromarray(
                        patch
                    ).reduce(reduction)
            file.write(level, tile=(256, 256), subfiletype=1, **common)
    return path
