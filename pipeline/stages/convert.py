"""`convert`: between our two stores, and from and to other tools' files."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.cache.foreign.locate import feature_files, is_foreign
from pipeline.cache.reader import FeatureCache, is_cache, open_cache
from pipeline.cache.stores import wants_hdf5
from pipeline.errors import HistoshiftError, suggest
from pipeline.patches.manifest import parse_mpp
from pipeline.runtime import outputs
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.progress import log
from pipeline.slides.records import faults


def convert(
    source: PathLike,
    output: PathLike,
    *,
    layout: str | None = None,
    labels: PathLike | None = None,
    encoder: str | None = None,
    mpp: float | None = None,
    overwrite: bool = False,
) -> FeatureCache | None:
    """Copy features to a `.zarr` or `.h5` cache, and open it; or to a folder in a tool's `layout`.

    `labels`, `encoder` and `mpp` state what another tool's files do not.
    """
    from pipeline.cache.copy import copy_cache
    from pipeline.cache.foreign.write import LAYOUTS, MARKER, write_layout

    source, output = Path(source), Path(output)
    if layout is None:
        wants_hdf5(output)
    elif layout not in LAYOUTS:
        raise HistoshiftError(f"There is no layout '{layout}'. {suggest(layout, LAYOUTS)}")
    outputs.refuse_overlap(output, source)
    with outputs.sole_writer(output):
        outputs.refuse_existing(
            output, overwrite, (lambda path: (path / MARKER).is_file()) if layout else is_cache
        )
        if layout is None:
            cache = as_cache(source, output, labels, mpp, encoder)
            if cache.path != output:
                copy_cache(cache, output)
            return open_cache(output)
        with TemporaryDirectory(dir=output.absolute().parent, prefix=".") as scratch:
            cache = as_cache(source, Path(scratch, f"{source.name}.zarr"), labels, mpp, encoder)
            with outputs.whole_or_nothing(output) as draft:
                write_layout(cache, draft, layout)
    return None


def as_cache(
    source: Path, copy: Path, labels: PathLike | None, mpp: float | None, encoder: str | None = None
) -> FeatureCache:
    """Open a cache of ours; or copy another tool's features to the cache `copy`, and open that."""
    if not is_foreign(source):
        cache = open_cache(source)
        if labels or mpp or encoder:
            raise HistoshiftError(
                f"--labels, --mpp and --encoder are for other tools' features, and {source} is a "
                "histoshift cache. Leave them out."
            )
        return cache
    from pipeline.cache.foreign.npz import read_npz
    from pipeline.cache.foreign.read import read_files
    from pipeline.cache.foreign.to_cache import to_cache
    from pipeline.slides.labels import tile_labels

    if source.suffix.lower() == ".npz":
        found = read_npz(source, encoder)
        if labels:
            raise HistoshiftError(
                f"{source} takes its labels from its own array 'labels'. Leave out --labels."
            )
    else:
        files = feature_files(source)
        found = read_files(files, encoder, mpp and parse_mpp(str(mpp), "--mpp"))
        assert found.xy is not None
        names, groups = tile_labels(
            Path(labels or files[0].parent), found.slides, found.paths, found.xy
        )
        if labels and not any(names):
            raise HistoshiftError(
                f"{labels} labels no tile of {source}. It needs a 'label' column and slides named "
                f"as the files are, such as '{found.paths[0]}'; or GeoJSON files of those names."
            )
        found = replace(
            found,
            labels=names,
            groups=[own or slide for own, slide in zip(groups, found.paths, strict=True)],
        )
    for fault in faults(found.slides):
        log.warning(fault)
    to_cache(found, source, copy)
    return open_cache(copy)
