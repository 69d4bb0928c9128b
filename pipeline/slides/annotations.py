"""Labelling tiles from the regions that were drawn in QuPath, and exported as GeoJSON."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from pipeline.errors import HistoshiftError
from pipeline.slides.names import stem_of
from pipeline.slides.records import Slide
from pipeline.slides.tissue_map import SIDE

SUFFIXES = (".geojson", ".geojson.gz")
MAX_BYTES = 128 << 20
MAX_PIXELS = 1 << 28
LEAST_COVER = 0.5  # of a tile, by its class; and no other class may cover as much
type Polygon = list[np.ndarray]  # its outline, then its holes


def file_for(slide: str, folder: Path) -> Path | None:
    """Find `a.geojson` or `a.svs.geojson`, for the slide `a.svs`."""
    found = (
        folder / f"{stem}{suffix}"
        for stem in (Path(slide).name, stem_of(slide))
        for suffix in SUFFIXES
    )
    return next((path for path in found if path.is_file()), None)


def label_tiles(file: Path, slide: Slide, xy: np.ndarray) -> list[str]:
    """Give each tile the class that covers it, or ""."""
    by_class = _read(file)
    if not by_class or not len(xy):
        return [""] * len(xy)
    corner, scale = xy.min(0), SIDE / np.array(slide.tile)
    starts = np.rint((xy - corner) * scale).astype(np.int64)
    width, height = (starts.max(0) + SIDE).tolist()
    if width * height > MAX_PIXELS:
        raise HistoshiftError(f"The tiles that {file} labels lie too far apart. Check their scale.")
    covers = []
    for polygons in by_class.values():
        canvas = Image.new("1", (width, height))
        for rings in polygons:
            _paint(canvas, [(ring + slide.bounds - corner) * scale - 0.5 for ring in rings])
        windows = np.lib.stride_tricks.sliding_window_view(np.asarray(canvas), (SIDE, SIDE))
        covers.append(windows[starts[:, 1], starts[:, 0]].mean((1, 2)))
    covered, names = np.array(covers) > LEAST_COVER, np.array([*by_class, ""], object)
    return list(names[np.where(covered.sum(0) == 1, covered.argmax(0), -1)])


def _paint(canvas: Image.Image, rings: Polygon) -> None:
    """Add one polygon. Its holes must not erase an island that lies inside them."""
    low = np.floor(rings[0].min(0)).clip(0, canvas.size).astype(int)
    high = (np.ceil(rings[0].max(0)) + 1).clip(0, canvas.size).astype(int)
    if (high > low).all():
        own = Image.new("1", tuple((high - low).tolist()))
        for at, ring in enumerate(rings):
            points = np.rint(ring - low).clip(-1e8, 1e8).flatten().tolist()
            ImageDraw.Draw(own).polygon(points, fill=at == 0)
        canvas.paste(1, tuple(low.tolist()), own)


def _read(file: Path) -> dict[str, list[Polygon]]:
    by_class: dict[str, list[Polygon]] = {}
    try:
        with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as stream:
            text = stream.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise HistoshiftError(
                f"{file} is over {MAX_BYTES >> 20} MiB. Export the annotations alone, without "
                "cells."
            )
        tree = json.loads(text)
        for feature in tree if isinstance(tree, list) else tree.get("features", [tree]):
            if name := _class_of(feature.get("properties") or {}):
                by_class.setdefault(name, []).extend(_polygons(feature["geometry"]))
    except (HistoshiftError, PermissionError):
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OSError, EOFError, RecursionError):
        raise HistoshiftError(
            f"{file} is not whole GeoJSON. Export it from QuPath again."
        ) from None
    return by_class


def _class_of(properties: dict[str, Any]) -> str:
    # Our own predictions are tiles, and must never come back as labels.
    if properties.get("objectType") in ("tile", "detection", "cell", "tmaCore"):
        return ""
    given = properties.get("classification") or ""
    name = given if isinstance(given, str) else ": ".join(given.get("names") or [given["name"]])
    return "" if name.endswith("*") else name.strip()  # QuPath ignores Region* and its like


def _polygons(geometry: dict[str, Any]) -> Iterator[Polygon]:
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _polygons(part)
    elif kind in ("Polygon", "MultiPolygon"):
        for rings in [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]:
            if polygon := [np.array(ring, float)[:, :2] for ring in rings if len(ring) > 2]:
                yield polygon
