"""One colour for each class, the same in every figure, map and report."""

import numpy as np

# Okabe and Ito's colours, then two of Paul Tol's: colour-blind readers can tell them apart.
_HUES = "0072B2 D55E00 009E73 E69F00 CC79A7 555555 F0E442 56B4E9 332288 882255"


def colours(count: int) -> np.ndarray:
    """Return count x 3 uint8 RGB."""
    chosen = np.frombuffer(bytes.fromhex(_HUES), np.uint8).reshape(-1, 3)
    if count <= len(chosen):
        return chosen[:count]
    from matplotlib import colormaps

    return np.asarray(colormaps["turbo"](np.linspace(0.05, 0.95, count), bytes=True))[:, :3]
