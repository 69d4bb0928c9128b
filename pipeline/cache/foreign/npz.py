"""An .npz file with `features`, and optionally `labels`, `paths` and `groups`."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from pipeline.cache.foreign.features import Features, Origin
from pipeline.errors import HistoshiftError
from pipeline.patches.archive import list_zip


def read_npz(path: Path, encoder: str | None) -> Features:
    list_zip(path, ())  # it refuses a broken archive, or one that expands without bound
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = {
                name: file[name]
                for name in ("features", "labels", "paths", "groups")
                if name in file
            }
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, MemoryError) as error:
        raise HistoshiftError(
            f"{path} cannot be read ({error}). Save it again with numpy.savez, from arrays of "
            "numbers or of text, not of Python objects."
        ) from None
    features = arrays.pop("features", np.empty(0))
    if features.ndim != 2 or not features.size or features.dtype.kind not in "fiu":
        raise HistoshiftError(f"{path} needs an array named 'features', of N x D numbers.")
    texts = {"paths": [f"row{row}" for row in range(1, len(features) + 1)]}
    for name, values in arrays.items():
        if values.shape not in ((len(features),), (len(features), 1)):
            raise HistoshiftError(
                f"{path} has {len(features)} rows of features, and {name} of shape {values.shape}."
            )
        texts[name] = [_text(one) for one in values.flatten().tolist()]
    blank, origin = [""] * len(features), Origin.foreign(encoder, features.shape[1])
    return Features(
        origin,
        texts["paths"],
        texts.get("labels", blank),
        texts.get("groups", blank),
        lambda: iter([features]),
    )


def _text(value: object) -> str:
    if isinstance(value, float):  # the label 1.0 is the class 1, and NaN is no label
        return "" if np.isnan(value) else f"{value:.15g}"
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
