"""File names for what is written about a slide."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from pipeline.slides.detect import SLIDE_SUFFIXES, TIFF_SUFFIXES


def stem_of(slide: str) -> str:
    """Drop the folders and a slide's suffix. Other dots, as in TCGA's names, stay."""
    path = PurePosixPath(slide)
    return (
        path.stem if path.suffix.lower() in (*SLIDE_SUFFIXES, *TIFF_SUFFIXES, ".h5") else path.name
    )


def file_stems(slides: Iterable[str]) -> dict[str, str]:
    """Give each slide a plain file name of its own, which cannot lead out of a folder."""
    stems: dict[str, str] = {}
    taken: set[str] = set()
    for name in slides:
        stem = base = (
            re.sub(r'[\\/:*?"<>|\x00-\x1f]|^\.', "_", stem_of(name))
            .encode()[:200]
            .decode(errors="ignore")
            or "_"
        )
        while stem.casefold() in taken:
            stem = f"{base}-{len(taken)}" if stem == base else f"{stem}_"
        taken.add(stem.casefold())
        stems[name] = stem
    return stems
