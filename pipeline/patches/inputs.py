"""Opening an INPUT: class folders, a flat folder, a zip of either, or a manifest."""

import os
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO

from pipeline.errors import HistoshiftError
from pipeline.patches.manifest import parse_mpp, read_manifest
from pipeline.patches.patchset import PatchSet
from pipeline.runtime.outputs import PathLike

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")
SLIDE_SUFFIXES = (".svs", ".ndpi", ".mrxs", ".scn", ".vms", ".vmu", ".bif", ".czi", ".dcm")
MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt")
# `normalize` leaves these two in its output. The manifest carries what a tree cannot.
STAIN_RECORD = "histoshift-stains.json"
OWN_MANIFEST = "manifest.csv"


def open_input(source: PathLike, mpp: float | None = None, *, names_only: bool = False) -> PatchSet:
    """List the patches of `source`. With `names_only`, a manifest's files need not exist."""
    path = Path(source)
    if not path.exists():
        raise HistoshiftError(f"{path} does not exist. Check the path.")
    exists = None if names_only else Path.is_file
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
            f"({', '.join(IMAGE_SUFFIXES)}), or a CSV manifest that lists some."
        )
    if mpp is not None:
        scale = parse_mpp(str(mpp), "--mpp")
        patches = replace(patches, mpp=[own or scale for own in patches.mpp])
    return patches


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def _walk(folder: Path, prefix: str = "", above: tuple[Path, ...] = ()) -> Iterator[str]:
    """Yield the files below `folder`, following links but not going round in them."""
    if (real := folder.resolve()) in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if _is_clutter(entry.name):
                continue
            if entry.is_dir():
                yield from _walk(Path(entry), f"{prefix}{entry.name}/", (*above, real))
            else:
                yield prefix + entry.name


def _from_zip(path: Path) -> PatchSet:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise HistoshiftError(f"{path} is not a whole zip file. Copy or fetch it again.") from None
    members = {}
    for member in archive.infolist():
        name = PurePosixPath(member.filename.replace("\\", "/").lstrip("/"))
        # ".." counts as clutter too, so no name leads out of the tree.
        if not member.is_dir() and not any(map(_is_clutter, name.parts)):
            members[path / name] = member
    images = (name for name in members if name.suffix.lower() in IMAGE_SUFFIXES)
    tops = {path / name.relative_to(path).parts[0] for name in images}
    root = tops.pop() if len(tops) == 1 and not tops & members.keys() else path
    inside = {
        name.relative_to(root).as_posix(): member
        for name, member in members.items()
        if name.is_relative_to(root)
    }
    patches = _from_tree(
        path, root, inside, lambda name: archive.open(inside[name]), members.__contains__
    )
    return replace(patches, archive=(archive, [inside[name] for name in patches.paths]))


def _from_tree(
    origin: Path,
    root: Path,
    files: Iterable[str],
    open_file: Callable[[str], IO[bytes]],
    exists: Callable[[Path], bool] | None,
) -> PatchSet:
    names = sorted(files)
    if STAIN_RECORD in names and OWN_MANIFEST in names:
        with open_file(OWN_MANIFEST) as file:
            return replace(read_manifest(file, root / OWN_MANIFEST, root, exists), origin=origin)
    return _from_names(origin, root, names)


def _from_names(origin: Path, root: Path, names: list[str]) -> PatchSet:
    if slides := [name for name in names if name.lower().endswith(SLIDE_SUFFIXES)]:
        raise HistoshiftError(
            f"{root / slides[0]} is a whole slide, and histoshift reads patches. "
            "Cut it into patches first, or leave it out."
        )
    paths = [name for name in names if name.lower().endswith(IMAGE_SUFFIXES)]
    if garbled := [name for name in paths if name != name.encode(errors="replace").decode()]:
        raise HistoshiftError(f"The name {garbled[0]!a} in {origin} is not UTF-8. Rename it.")
    labels = [name.partition("/")[0] if "/" in name else "" for name in paths]
    return PatchSet(origin, root, paths, labels, [""] * len(paths), [None] * len(paths))
