"""Writing a cache of slides as CLAM, TRIDENT or STAMP would have, for their models to read."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import h5py
import numpy as np

from pipeline.cache.foreign.features import ORIGIN, Origin
from pipeline.cache.reader import FeatureCache
from pipeline.errors import HistoshiftError
from pipeline.slides.names import file_stems
from pipeline.slides.records import Slide, tile_key
from pipeline.tables import write_table

MARKER = "histoshift-slides.csv"


@dataclass(frozen=True)
class _Tiles:
    name: str
    slide: Slide
    features: np.ndarray
    xy: np.ndarray
    encoder: str
    side: int  # in the pixels that were encoded

    @property
    def mpp(self) -> tuple[float, float]:
        if self.slide.mpp is None:
            raise HistoshiftError(f"This layout needs the scale of {self.name}. Give --mpp.")
        return self.slide.mpp


def write_layout(cache: FeatureCache, folder: Path, layout: str) -> None:
    header = cache.header
    if not header.slides or any(slide.in_microns for slide in header.slides.values()):
        raise HistoshiftError(
            f"These layouts need tiles of slides with their places in pixels, and {cache.path} has "
            f"none. {'Give --mpp.' if header.slides else 'Extract from the slides themselves.'}"
        )
    stages = header.main_stages
    widths = {stage: header.widths[stage] for stage in stages}
    # The spec is whole; `widths` says which of its stages these files hold.
    origin = Origin(spec=header.spec, widths=widths, tile=header.tile)
    stems, encoder, written = (
        file_stems(header.slides),
        re.sub(r"[^\w.-]", "_", header.spec.encoder).lstrip("."),
        [],
    )
    for name, features, xy in _by_slide(cache):
        tiles = _Tiles(stems[name], header.slides[name], features, xy, encoder, header.tile.side)
        LAYOUTS[layout](folder, tiles).with_name(ORIGIN).write_text(origin.dumps(indent=2))
        written.append((stems[name], name, len(xy)))
    write_table(folder / MARKER, ("slide_id", "slide_file", "tiles"), written)


def _by_slide(cache: FeatureCache) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    assert cache.xy is not None
    readable = cache.readable
    rows = (
        pair
        for span, values in cache.stream()
        for pair in zip(span, values[:, 0], strict=True)
        if readable[pair[0]]
    )
    for name, own in groupby(rows, lambda pair: cache.paths[pair[0]]):
        numbers, features = zip(*own, strict=True)
        yield name, np.stack(features), cache.xy[list(numbers)]


@contextmanager
def _create(path: Path) -> Iterator[h5py.File]:
    """Build the file in memory: h5py meets a full disk only as it closes, and prints tracebacks."""
    with h5py.File(image := io.BytesIO(), "w") as file:
        yield file
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(image.getbuffer())


def _clam(folder: Path, tiles: _Tiles) -> Path:
    import torch

    with _create(path := folder / "h5_files" / f"{tiles.name}.h5") as file:
        file["features"], file["coords"] = tiles.features, tiles.xy.astype(np.int32)
    with _create(folder / "patches" / path.name) as file:
        file["coords"] = tiles.xy.astype(np.int32)
        sizes = dict.fromkeys(("level_dim", "downsampled_level_dim"), tiles.slide.size or (0, 0))
        file["coords"].attrs.update(
            sizes,
            patch_size=round(tiles.slide.tile[0]),
            patch_level=0,
            downsample=(1.0, 1.0),
            name=tiles.name,
            save_path="patches",
        )
    (folder / "pt_files").mkdir(exist_ok=True)
    torch.save(torch.from_numpy(tiles.features), saved := io.BytesIO())
    (folder / "pt_files" / f"{tiles.name}.pt").write_bytes(saved.getbuffer())
    return path


def _magnification(mpp: float) -> float:
    """TRIDENT calls 0.2 up to 0.3 microns a pixel 40x, and 0.3 up to 0.6 20x."""
    power = 20 * 2.0 ** -np.floor(np.log2(round(mpp, 6) / 0.3))
    return int(power) if power.is_integer() else power


def _trident(folder: Path, tiles: _Tiles) -> Path:
    wanted = _magnification(tiles.mpp[0] * tiles.slide.tile[0] / tiles.side)
    home = f"{wanted}x_{tiles.side}px_0px_overlap"
    width, height = tiles.slide.size or (tiles.xy.max(0) + np.ceil(tiles.slide.tile)).tolist()
    facts = {
        "patch_size": tiles.side,
        "patch_size_level0": round(tiles.slide.tile[0]),
        "level0_magnification": _magnification(tiles.mpp[0]),
        "target_magnification": wanted,
        "overlap": 0,
        "level0_width": int(width),
        "level0_height": int(height),
        "name": tiles.name,
        "savetodir": home,
    }
    path = folder / home / f"features_{tiles.encoder}" / f"{tiles.name}.h5"
    with (
        _create(path) as file,
        _create(folder / home / "patches" / f"{tiles.name}_patches.h5") as tiling,
    ):
        for one in (file, tiling):
            one.create_dataset("coords", data=tiles.xy).attrs.update(facts)
        file["features"] = tiles.features
        file["features"].attrs.update(
            name=tiles.name, encoder=tiles.encoder, savetodir=f"{home}/{path.parent.name}"
        )
    return path


def _stamp(folder: Path, tiles: _Tiles) -> Path:
    if (large := np.abs(tiles.features).max(1) > np.finfo(np.float16).max).any():
        raise HistoshiftError(
            f"{tile_key(tiles.name, *tiles.xy[large.argmax()])} has features too large for STAMP's "
            "half precision. Choose another layout."
        )
    with _create(path := folder / tiles.encoder / f"{tiles.name}.h5") as file:
        file["feats"] = tiles.features.astype(np.float16)
        file["coords"] = (tiles.xy * tiles.mpp).astype(np.float32)
        file.attrs.update(
            tile_size_um=tiles.slide.tile[0] * tiles.mpp[0],
            tile_size_px=tiles.side,
            unit="um",
            feat_type="tile",
            extractor=tiles.encoder,
        )
    return path


LAYOUTS: dict[str, Callable[[Path, _Tiles], Path]] = {
    "clam": _clam,
    "trident": _trident,
    "stamp": _stamp,
}
