"""Finding the one folder of .h5 files, a file for each slide, in another tool's output."""

from pathlib import Path

from pipeline.cache.stores import names_cache
from pipeline.errors import HistoshiftError, some

# The folder itself; CLAM's; TRIDENT's, from its scale's folder and from its job's; STAMP's.
_PLACES = ("*.h5", "h5_files/*.h5", "features_*/*.h5", "*/features_*/*.h5", "*/*.h5")


def is_foreign(path: Path) -> bool:
    if path.suffix.lower() == ".npz":
        return path.is_file()
    return not (path / "zarr.json").exists() and bool(feature_files(path))


def holds_features(path: Path) -> bool:
    return names_cache(path) or is_foreign(path)


def feature_files(path: Path) -> list[Path]:
    """Return the files of `path`, or none if it holds no such features."""
    if not path.is_dir():
        return [path] if path.suffix.lower() == ".h5" and _is_tools(path) else []
    for place in _PLACES:
        files = sorted(
            one
            for one in path.glob(place)
            if not one.name.startswith(".") and one.parent.name != "patches"
        )
        if any(map(_is_tools, files[:8])):
            if len(folders := sorted({one.parent for one in files})) > 1:
                raise HistoshiftError(
                    f"{path} holds several sets of features: {some(folders)}. Give one of them."
                )
            return files
    return []


def _is_tools(path: Path) -> bool:
    import h5py

    try:
        with h5py.File(path) as file:
            return "coords" in file and ("features" in file or "feats" in file)
    except (OSError, RuntimeError, KeyError):
        return False
