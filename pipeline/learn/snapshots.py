"""How the network saw a fixed sample of the target after each epoch, for figures drawn later."""

from collections.abc import Callable

import numpy as np

type Watch = Callable[[], tuple[np.ndarray, np.ndarray]]  # features and class probabilities
PREDICTED_ROWS, EMBEDDED_ROWS = 2000, 1000
EMBEDDED_EPOCHS = 20  # longer training keeps features at about this many epochs, evenly spread


def watched_rows(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)[:PREDICTED_ROWS]


def take_snapshot(watch: Watch, epoch: int, epochs: int) -> dict[str, np.ndarray]:
    features, probabilities = watch()
    snapshot = {f"epoch{epoch}_predictions": probabilities.argmax(1).astype(np.int16)}
    if epoch % -(-epochs // EMBEDDED_EPOCHS) == 0 or epoch == epochs:
        most = np.finfo(np.float16).max
        snapshot[f"epoch{epoch}"] = features[:EMBEDDED_ROWS].clip(-most, most).astype(np.float16)
    return snapshot
