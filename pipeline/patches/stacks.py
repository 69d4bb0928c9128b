"""Decoding patches into stacks that can each be one batch, here or in helper processes."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pipeline.patches.decode import NO_PIXELS, Patch, decode
from pipeline.patches.patchset import PatchSet
from pipeline.runtime.helpers import in_helpers


class Stack(NamedTuple):
    patches: list[Patch]  # without their pixels
    pixels: np.ndarray  # B x H x W x 3; empty for unreadable patches


def stacks(patches: PatchSet, rows: Iterable[int], pixels: int) -> Iterator[Stack]:
    """Decode `rows`, holding about `pixels` at a time."""
    left = iter(rows)
    while found := _next_stacks(patches, ((row, row) for row in left), pixels):
        yield from found


def stacks_ahead(
    patches: PatchSet, tasks: Iterable[Sequence[int]], pixels: int, helpers: int
) -> Generator[list[Stack]]:
    """Yield the stacks of each task's rows, or of its first rows if they pass `pixels`."""
    calls = (
        partial(_next_stacks, patches.parcel(rows), list(enumerate(rows)), pixels) for rows in tasks
    )
    return in_helpers(calls, helpers)


def _next_stacks(patches: PatchSet, rows: Iterable[tuple[int, int]], pixels: int) -> list[Stack]:
    """Each of `rows` is a place in `patches`, and the row to give that patch."""
    kinds: dict[object, list[Patch]] = {}
    for place, row in rows:
        patch = replace(decode(patches, place), row=row)
        kind = patch.pixels.shape, patches.mpp[place], bool(patch.stain_tag)
        kinds.setdefault(kind, []).append(patch)
        if (pixels := pixels - patch.pixels.size // 3) <= 0:
            break
    return [
        Stack(
            [replace(one, pixels=NO_PIXELS) for one in alike],
            np.stack([one.pixels for one in alike]),
        )
        for alike in kinds.values()
    ]
