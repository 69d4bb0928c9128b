"""Opening an INPUT: class folders, a flat folder, a zip of either, a manifest, or slides."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from pipeline.errors import HistoshiftError
from pipeline.patches.archive import is_clutter, list_zip
from pipeline.patches.manifest import parse_mpp, read_manifest
from pipeline.patches.patchset import PatchSet, open_zip
from pipeline.runtime.outputs import PathLike
from pipeline.slides.detect import SLIDE_SUFFIXES, TIFF_SUFFIXES, tiff_kind
from pipeline.slides.records import Tile

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", *TIFF_SUFFIXES, ".bmp", ".webp")
MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")
# `normalize` leaves these two in its output. The manifest carries what a tree cannot.
STAIN_RECORD = "histoshift-stains.json"
OWN_MANIFEST = "manifest.csv"
_SNIFFED_TIFFS = 16
_SPLIT = re.compile(r"(train(ing)?|test(ing)?|val(id(ation)?)?|fold[ _-]?\d+)", re.IGNORECASE)


def open_input(source: PathLike, mpp: float | None = None, tile: Tile | None = None) -> PatchSet:
    """List the patches of `source`. Slides are cut to match `tile`, and are refused without it."""
    files = list_files(source)
    scale = None if mpp is None else parse_mpp(str(mpp), "--mpp")
    if not (slides := slide_rows(files)):
        return replace(files, mpp=[own or scale for own in files.mpp])
    if tile is None or files.members:
        way_out = "Unzip it." if files.members else "`extract`, `run` and `predict` take slides."
        raise HistoshiftError(
            f"{files.describe(slides[0])} is a whole slide, not a patch. {way_out}"
        )
    from pipeline.patches.tiles import tiles_of

    return tiles_of(files.take(slides), tile, scale)


def list_files(source: PathLike, *, names_only: bool = False) -> PatchSet:
    """List the images or slides of `source`. With `names_only`, a manifest's need not exist."""
    path = Path(source)
    if not path.exists():
        raise HistoshiftError(f"{path} does not exist. Check the path.")
    exists = None if names_only else os.path.isfile
    if path.is_dir():
        patches = _from_tree(path, path, _walk(path), lambda name: (path / name).open("rb"), exists)
    elif path.suffix.lower() == ".zip":
        patches = _from_zip(path)
    elif path.suffix.lower() in MANIFEST_SUFFIXES:
        with path.open("rb") as file:
            patches = read_manifest(file, path, path.parent, exists)
    else:
        patches = _from_names(path, path.parent, [path.name])
    if not len(patches):
        raise HistoshiftError(
            f"{path} holds no patches. Give a folder or zip of images "
            f"({', '.join(IMAGE_SUFFIXES)}), slides, or a CSV manifest that lists some."
        )
    return patches


def slide_rows(files: PatchSet) -> list[int]:
    """Return the rows that are slides. Beside those, only their own thumbnails may lie."""
    names = [path.lower() for path in files.paths]
    tiffs = [row for row, name in enumerate(names) if name.endswith(TIFF_SUFFIXES)]
    sample = [] if files.members else tiffs[:: len(tiffs) // _SNIFFED_TIFFS + 1]
    slides = [row for row, name in enumerate(names) if name.endswith(SLIDE_SUFFIXES)]
    if slides or any(tiff_kind(files.root / files.paths[row]) == "slide" for row in sample):
        slides += [row for row in tiffs if tiff_kind(files.root / files.paths[row]) != "patch"]
    stems = tuple(names[row].rpartition(".")[0] for row in slides)
    for row in sorted(set(range(len(names))) - set(slides)) if slides else ():
        if not names[row].startswith(stems):
            raise HistoshiftError(
                f"{files.origin} holds both whole slides, such as {files.paths[slides[0]]}, and "
                f"patches, such as {files.paths[row]}. Give one kind at a time."
            )
    return sorted(slides)


def _walk(folder: Path, prefix: str = "", above: tuple[Path, ...] = ()) -> Iterator[str]:
    """Yield the files below `folder`, following links but not going round in them."""
    if (real := folder.resolve()) in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if is_clutter(entry.name):
                continue
            if entry.is_dir():
                yield from _walk(Path(entry), f"{prefix}{entry.name}/", (*above, real))
            else:
                yield prefix + entry.name


def _from_zip(path: Path) -> PatchSet:
    root, members = list_zip(path, IMAGE_SUFFIXES)
    places = {root / name for name in members} if OWN_MANIFEST in members else set()
    patches = _from_tree(
        path,
        root,
        members,
        lambda name: open_zip(path).open(members[name]),
        lambda file: Path(file) in places,
    )
    return replace(patches, members=[members[name] for name in patches.paths])


def _from_tree(
    origin: Path,
    root: Path,
    files: Iterable[str],
    open_file: Callable[[str], IO[bytes]],
    exists: Callable[[str], bool] | None,
) -> PatchSet:
    names = sorted(files)
    if STAIN_RECORD in names and OWN_MANIFEST in names:
        with open_file(OWN_MANIFEST) as file:
            return replace(read_manifest(file, root / OWN_MANIFEST, root, exists), origin=origin)
    return _from_names(origin, root, names)


def _from_names(origin: Path, root: Path, names: list[str]) -> PatchSet:
    paths = [name for name in names if name.lower().endswith(IMAGE_SUFFIXES + SLIDE_SUFFIXES)]
    if garbled := [name for name in paths if name != name.encode(errors="replace").decode()]:
        raise HistoshiftError(f"The name {garbled[0]!a} in {origin} is not UTF-8. Rename it.")
    labels = [_label(name) for name in paths]
    return PatchSet(origin, root, paths, labels, [""] * len(paths), [None] * len(paths))


def _label(name: str) -> str:
    """Take the first folder's name. One such as `train` or `Fold2` is no class."""
    return next((one for one in name.split("/")[:-1] if not _SPLIT.fullmatch(one)), "")
