"""Which tiles of a slide hold tissue, judged from a picture with a few pixels a tile."""

import numpy as np
from scipy import ndimage

SIDE = 8  # of a tile in the picture
LEAST_TISSUE = 0.3  # of a tile
MOST_PEN = 0.03
LEAST_TINT = 5  # grey levels


def tissue_tiles(picture: np.ndarray) -> np.ndarray:
    """Return rows x columns, for an RGB picture of that many tiles."""
    red, green, blue = (plane.astype(np.int16) for plane in np.moveaxis(picture, 2, 0))
    # Both stains absorb green most. Glass, dust and shadow are grey, and unscanned areas white.
    stained = (red + blue) / 2 - green >= LEAST_TINT
    pen = ndimage.binary_dilation(
        ndimage.binary_opening(_is_ink(red, green, blue), np.ones((2, 2)))
    )
    # Closing fills the cells of fat, which is tissue though it is mostly white.
    tissue = ndimage.grey_closing(stained & ~pen, size=3)
    return np.asarray((tile_shares(tissue) >= LEAST_TISSUE) & (tile_shares(pen) <= MOST_PEN))


def tile_shares(mask: np.ndarray) -> np.ndarray:
    return np.asarray(
        mask.reshape(len(mask) // SIDE, SIDE, -1, SIDE).mean((1, 3), dtype=np.float32)
    )


def _is_ink(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    brightest = np.maximum(np.maximum(red, green), blue)
    greenish = (green - red > 12) | (green - blue > 25) & (green > red)
    bluish = (blue - np.maximum(red, green) > 50) & (red - green < 8) | (blue - red > 110)
    black = (brightest < 90) & (np.maximum(red, blue) - green < 0.25 * brightest + 5)
    reddish = (red - np.maximum(green, blue) > 120) & (blue - green < 25)
    return np.asarray(greenish | bluish | black | reddish)
