"""`info`: what a path holds. It imports only what that kind of path needs, and never torch."""

from pathlib import Path
from typing import Any

import numpy as np

from pipeline.cache.foreign.locate import feature_files, is_foreign
from pipeline.cache.layout import Counts
from pipeline.cache.reader import open_cache
from pipeline.cache.stores import names_cache
from pipeline.runtime.outputs import PathLike
from pipeline.slides.records import summary


def info(path: PathLike, *, verify: bool = False) -> dict[str, Any]:
    """Describe a cache, a run or an input. With `verify`, check all of a cache or run too."""
    path = Path(path)
    if is_foreign(path):
        return {"kind": "another tool's features", "files": max(1, len(feature_files(path)))}
    if names_cache(path):
        return _cache(path, verify)
    from pipeline.results import run_folder

    if not (path / run_folder.RECORD).exists() and not run_folder.is_stopped(path):
        return _input(path)
    run = run_folder.Run.open(path)
    if verify:
        run.verify()
    left_out: dict[str, Any] = {"config": True, "sha256": True}
    left_out |= {domain: {"stains", "root", "slides"} for domain in run_folder.DOMAINS}
    facts = run.record.model_dump(mode="json", exclude=left_out)
    return {"kind": "run", "format_version": run.record.VERSION, **facts}


def _cache(path: Path, verify: bool) -> dict[str, Any]:
    cache = open_cache(path)
    if verify:
        cache.verify()
    header = cache.header
    return {
        "kind": "cache",
        "format_version": header.VERSION,
        "patches": len(cache),
        **header.counts.model_dump(),
        **header.model_dump(
            mode="json", include={"spec", "widths", "views", "device", "precision"}
        ),
        **({"slides": summary(cache.slides)} if cache.slides else {}),
    }


def _input(path: Path) -> dict[str, Any]:
    from pipeline.patches.inputs import STAIN_RECORD, list_files, slide_rows
    from pipeline.stain.record import StainRecord

    files = list_files(path)
    size = {"slides": len(slides)} if (slides := slide_rows(files)) else {"patches": len(files)}
    names = Counts.of(files.labels, files.groups, np.empty(0)).model_dump(
        include={"labels", "groups"}
    )
    facts: dict[str, Any] = {"kind": "input", **size, **names}
    if (record := path / STAIN_RECORD).is_file():
        facts["normalised"] = StainRecord.loads(record.read_bytes(), record).spec.model_dump()
    return facts
