"""Which tiles of a slide hold tissue, judged from a picture with a few pixels a tile."""

import numpy as np
from scipy import ndimage

SIDE = 8  # of a tile in the picture
LEAST_TISSUE = 0.5  # of a tile
MOST_PEN = 0.03
LEAST_TINT = 4  # grey levels


def tissue_tiles(picture: np.ndarray) -> np.ndarray:
    """Return rows x columns, for an RGB picture of that many tiles."""
    red, green, blue = (plane.astype(np.int16) for plane in np.moveaxis(picture, 2, 0))
    # Both stains absorb green most. Glass, dust and shadow are grey, and unscanned areas white.
    stained = (red + blue) / 2 - green >= LEAST_TINT
    pen = ndimage.binary_opening(_is_ink(red, green, blue), np.ones((2, 2)))
    # Closing fills the cells of fat, which is tissue though it is mostly white.
    tissue = ndimage.grey_closing(stained & ~ndimage.binary_dilation(pen), size=7)
    # It fills a narrow gap of glass too, so a tile needs some stain away from its edges.
    has_own = _tiles(stained)[:, 1:-1, :, 1:-1].sum((1, 3)) >= 2
    shares = [_tiles(mask).mean((1, 3), dtype=np.float32) for mask in (tissue, pen)]
    return np.asarray(has_own & (shares[0] >= LEAST_TISSUE) & (shares[1] <= MOST_PEN))


def _tiles(mask: np.ndarray) -> np.ndarray:
    return mask.reshape(len(mask) // SIDE, SIDE, -1, SIDE)


def _is_ink(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    brightest = np.maximum(np.maximum(red, green), blue)
    greenish = (green - red > 12) | (green - blue > 25) & (green > red)
    # Most blue ink counts as greenish. Haematoxylin can be very blue, but is never this pure.
    bluish = (3 * np.maximum(red, green) < blue) & (red - green < 12)
    black = (brightest < 90) & (np.maximum(red, blue) - green < 0.25 * brightest + 5)
    reddish = (red - np.maximum(green, blue) > 120) & (blue - green < 15)  # blood is bluer
    return np.asarray(greenish | bluish | black | reddish)
