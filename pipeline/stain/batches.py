"""An input's patches, decoded and normalised exactly once: what `normalize` and `extract` share."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from pipeline.errors import HistoshiftError, some
from pipeline.patches.decode import Patch, describe_fault
from pipeline.patches.patchset import PatchSet
from pipeline.patches.stacks import Stack, stacks, stacks_ahead
from pipeline.runtime.device import download, upload
from pipeline.runtime.progress import log
from pipeline.runtime.room import Room
from pipeline.runtime.workers import PIXELS_A_ROW, Crew, batch_pixels
from pipeline.slides.records import faults, outcomes
from pipeline.spec import StainFit, StainSpec, difference
from pipeline.stain.cohort import SharedFits, key_of
from pipeline.stain.methods import Normalise, normalise
from pipeline.stain.record import StainTag, read_tag

type Normalised = tuple[Patch, np.ndarray, bool, tuple[int, int, int]]  # pixels, bare, and seed


@dataclass(frozen=True)
class Batch:
    patches: list[Patch]
    images: Tensor | None  # B x 3 x H x W uint8; None for unreadable patches
    bare: Tensor
    # B x 3, for the views. They are the sums of the original's channels, which no rounding moves.
    seeds: Tensor

    def on_host(self) -> list[Normalised]:
        own = [one.pixels for one in self.patches] if self.images is None else download(self.images)
        parts = self.patches, own, self.bare.tolist(), map(tuple, self.seeds.tolist())
        return list(zip(*parts, strict=True))


@dataclass(frozen=True)
class NormalisedPatches:
    patches: PatchSet
    spec: StainSpec
    fits: SharedFits
    device: torch.device
    backend: Normalise = normalise
    room: Room = field(default_factory=Room)

    def ahead(self, tasks: Iterable[Sequence[int]], crew: Crew) -> Generator[list[Stack]]:
        """Yield what the crew's helpers have decoded of each task, to give to `batches`."""
        if not crew.helpers:
            return ([] for _ in tasks)
        return stacks_ahead(self.patches, tasks, crew.rows * PIXELS_A_ROW, crew.helpers)

    def batches(self, rows: Iterable[int], ready: Sequence[Stack] = ()) -> Iterator[Batch]:
        decoded = {patch.row for stack in ready for patch in stack.patches}
        rest = (row for row in rows if row not in decoded)
        for stack in chain(ready, stacks(self.patches, rest, batch_pixels(self.device))):
            if stack.patches[0].fault:
                nothing = torch.zeros(len(stack.patches), 3, dtype=torch.long)
                yield Batch(stack.patches, None, nothing.any(1), nothing)
            else:
                count, height, width, _ = stack.pixels.shape
                yield from self.room.parts(partial(self._normalised, stack), count, height * width)

    def _normalised(self, stack: Stack, part: slice) -> Batch:
        alike, images = stack.patches[part], upload(stack.pixels[part], self.device)
        sums = images.sum((2, 3))
        if alike[0].stain_tag:
            tags = [self._tag(one) for one in alike]
            seeds = [tag.seed or own for tag, own in zip(tags, sums.tolist(), strict=True)]
            bare = torch.tensor([tag.bare for tag in tags])
            return Batch(alike, images, bare, torch.tensor(seeds))
        shared = [self.fit(patch.row) for patch in alike] if self.fits else None
        return Batch(alike, *self.backend(images, self.spec, shared), sums)

    def fit(self, row: int) -> StainFit | None:
        return self.fits.get(key_of(self.patches, self.spec.scope, row))

    def _tag(self, patch: Patch) -> StainTag:
        tag = read_tag(self.patches, patch)
        assert tag is not None
        if found := difference(tag.spec, self.spec):
            raise HistoshiftError(
                f"{self.patches.describe(patch.row)} is already normalised, with stain.{found[0]} "
                f"{found[1]} where {found[2]} is needed. Give the original images instead."
            )
        return tag


def report_skipped(patches: PatchSet, unreadable: Sequence[int], bare: int) -> None:
    if patches.slides:
        readable = np.ones(len(patches), bool)
        readable[list(unreadable)] = False
        for fault in faults(outcomes(patches.slides, patches.paths, readable)):
            log.warning(fault)
    elif unreadable:
        named = [describe_fault(patches, row) for row in unreadable[:10]] + [""] * len(
            unreadable[10:]
        )
        log.warning(
            f"Skipped {len(unreadable)} unreadable of {len(patches)} images in {patches.origin}: "
            f"{some(named, 10)}. To include them, replace the files and run again."
        )
    if bare:
        log.info(f"{bare} of {len(patches)} patches are too bare to fit, and keep their colours.")
