"""`info`: what a path holds. It does not import torch."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.cache.foreign.locate import feature_files
from pipeline.cache.layout import Status
from pipeline.cache.reader import open_cache
from pipeline.cache.stores import names_cache
from pipeline.patches.inputs import STAIN_RECORD, list_files, slide_rows
from pipeline.results import run_folder
from pipeline.results.run_folder import Run
from pipeline.runtime.outputs import PathLike
from pipeline.slides.records import summary
from pipeline.stages.convert import is_foreign
from pipeline.stain.record import StainRecord


def info(path: PathLike, *, verify: bool = False) -> dict[str, Any]:
    """Describe a cache, a run or an input. With `verify`, check all of a cache or run too."""
    path = Path(path)
    if (path / run_folder.RECORD).exists() or run_folder.is_stopped(path):
        return _run(Run.open(path), verify)
    if is_foreign(path):
        return {"kind": "another tool's features", "files": max(1, len(feature_files(path)))}
    if names_cache(path):
        return _cache(path, verify)
    files = list_files(path)
    count = {"slides": len(slides)} if (slides := slide_rows(files)) else {"patches": len(files)}
    facts: dict[str, Any] = {"kind": "input", **count, **_names(files.labels, files.groups)}
    if (record := path / STAIN_RECORD).is_file():
        facts["normalised"] = StainRecord.loads(record.read_bytes(), record).spec.model_dump()
    return facts


def _cache(path: Path, verify: bool) -> dict[str, Any]:
    cache = open_cache(path)
    if verify:
        cache.verify()
    header = cache.header
    return {
        "kind": "cache",
        "format_version": header.VERSION,
        "patches": len(cache),
        "bare": int(np.count_nonzero(cache.status == Status.BARE)),
        "unreadable": int(np.count_nonzero(~cache.readable)),
        **_names(cache.labels or [], cache.groups or []),
        **header.model_dump(
            mode="json", include={"spec", "widths", "views", "device", "precision"}
        ),
        **({"slides": summary(cache.slides)} if cache.slides else {}),
    }


def _run(run: Run, verify: bool) -> dict[str, Any]:
    if verify:
        run.verify()
    left_out: dict[str, Any] = {"config": True, "sha256": True}
    left_out |= {domain: {"stains", "root", "slides"} for domain in run_folder.DOMAINS}
    return {
        "kind": "run",
        "format_version": run.record.VERSION,
        **run.record.model_dump(mode="json", exclude=left_out),
    }


def _names(labels: Sequence[str], groups: Sequence[str]) -> dict[str, Any]:
    return {
        "labels": dict(sorted(Counter(filter(None, labels)).items())),
        "groups": len(set(groups) - {""}),
    }
