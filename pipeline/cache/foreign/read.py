"""Reading CLAM's, TRIDENT's and STAMP's files. Each has one slide's features and corners."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pipeline.cache.foreign.features import ORIGIN, Features, Origin
from pipeline.cache.hdf5_store import own_array
from pipeline.errors import HistoshiftError, some
from pipeline.slides.records import Slide

_ROWS_A_READ = 4096
_DAMAGE = (OSError, KeyError, ValueError, TypeError, RuntimeError)


def read_files(files: Sequence[Path], encoder: str | None, mpp: float | None) -> Features:
    """`mpp` turns STAMP's microns into pixels, and gives the others their areas."""
    slides, corners, kinds = {}, {}, {}
    for path in files:
        try:
            with h5py.File(path) as file:
                features = _features(file)
                if not len(features):
                    slides[path.stem] = Slide(status="empty", reason="its file has no tiles")
                    continue
                slides[path.stem], corners[path] = _place(file, path, mpp)
                if features.ndim != 2 or corners[path].shape != (len(features), 2):
                    raise ValueError("its features and coordinates do not pair up")
                named = encoder or _text(file.attrs.get("extractor", features.attrs.get("encoder")))
                kinds[named, features.shape[1]] = path.name
        except _DAMAGE as error:
            corners.pop(path, None)
            slides[path.stem] = Slide(status="failed", reason=f"its file cannot be read ({error})")
    if len(kinds) != 1:
        mixed = some(
            f"{name} has {named or 'features'} of width {width}"
            for (named, width), name in kinds.items()
        )
        reasons = some(f"{name}: {slide.reason}" for name, slide in slides.items())
        raise HistoshiftError(
            f"{files[0].parent} needs tiles' features from one encoder. {mixed or reasons}."
        )

    def parts() -> Iterator[np.ndarray]:
        for path, xy in corners.items():
            try:
                with h5py.File(path) as file:
                    yield from (
                        _features(file)[at : at + _ROWS_A_READ]
                        for at in range(0, len(xy), _ROWS_A_READ)
                    )
            except _DAMAGE as error:
                raise HistoshiftError(
                    f"{path} is damaged ({error}). Copy it again, or leave it out."
                ) from None

    [(named, width)] = kinds
    origin, ours = Origin.foreign(named, width), files[0].with_name(ORIGIN)
    if ours.is_file() and not encoder:
        origin = Origin.loads(ours.read_bytes(), ours)
        if sum(origin.widths.values()) != width:
            raise HistoshiftError(f"{ours} is for other features than those beside it. Remove it.")
    paths = [path.stem for path, xy in corners.items() for _ in xy]
    return Features(
        origin,
        paths,
        [""] * len(paths),
        paths,
        parts,
        np.concatenate(list(corners.values())),
        slides,
    )


def _features(file: Any) -> Any:
    return own_array(file, "feats" if "feats" in file else "features")


def _text(value: object) -> str | None:
    text = value.decode() if isinstance(value, bytes) else str(value)
    return None if text == "None" else text  # TRIDENT writes that for a missing value


def _number(attributes: Any, name: str) -> float | None:
    return float(np.ravel(attributes[name])[0]) if _text(attributes.get(name)) else None


def _place(file: Any, path: Path, mpp: float | None) -> tuple[Slide, np.ndarray]:
    coords = own_array(file, "coords")
    xy, scale = np.asarray(coords, float), (mpp, mpp) if mpp else None
    if not np.isfinite(xy).all():
        raise ValueError("its coordinates are not finite")
    if "feats" in file:  # STAMP
        older = _number(file.attrs, "tile_size") if _text(file.attrs.get("unit")) == "um" else None
        if not (microns := _number(file.attrs, "tile_size_um") or older):
            raise ValueError("it has no tile_size_um")
        side = microns / (mpp or 1)
        return Slide(mpp=scale, tile=(side, side), in_microns=not mpp), np.rint(
            xy / (mpp or 1)
        ).astype(np.int64)
    side = _tile_side(coords.attrs) or _clam_side(path) or _stride(xy)
    width, height = (_number(coords.attrs, f"level0_{name}") for name in ("width", "height"))
    size = (int(width), int(height)) if width and height else None
    return Slide(size=size, mpp=scale, tile=(side, side)), np.rint(xy).astype(np.int64)


def _tile_side(attributes: Any) -> float | None:
    """TRIDENT states the side at level 0. CLAM states it at a level, with that level's scale."""
    at_level = (_number(attributes, "patch_size") or 0) * (_number(attributes, "downsample") or 0)
    return _number(attributes, "patch_size_level0") or at_level or None


def _clam_side(path: Path) -> float | None:
    with suppress(*_DAMAGE), h5py.File(path.parent.parent / "patches" / path.name) as tiling:
        return _tile_side(own_array(tiling, "coords").attrs)
    return None


def _stride(xy: np.ndarray) -> float:
    """Return the commonest step between neighbours in a row or a column; or else CLAM's default."""
    steps = []
    for axis in (0, 1):
        moves = np.diff(xy[np.lexsort((xy[:, axis], xy[:, 1 - axis]))], axis=0)
        steps.append(moves[(moves[:, 1 - axis] == 0) & (moves[:, axis] > 0), axis])
    values, counts = np.unique(np.concatenate(steps), return_counts=True)
    return float(values[counts.argmax()]) if len(values) else 256.0
