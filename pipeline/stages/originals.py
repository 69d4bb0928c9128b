"""The images behind a run. One is shown only if it is the very one that was extracted."""

import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from pipeline.errors import HistoshiftError
from pipeline.patches.decode import decode
from pipeline.patches.inputs import list_files
from pipeline.patches.patchset import PatchSet
from pipeline.results.matching import match
from pipeline.results.run_folder import Domain, Listing, Run
from pipeline.runtime.outputs import PathLike
from pipeline.spec import fit_key
from pipeline.units import MicronsPerPixel


class Originals:
    def __init__(
        self, run: Run, domain: Domain, listing: Listing, moved: PathLike | None = None
    ) -> None:
        """`moved` is the domain's input, if it is no longer where it was."""
        self.record, self.cohort, self.listing = run.record, run.record.cohort(domain), listing
        self.place = Path(moved or self.cohort.input)
        root, paths, members = Path(self.cohort.root), listing.paths, None
        if moved or (self.place.suffix.lower() == ".zip" and self.place.is_file()):
            files, names = list_files(self.place, names_only=True), list(dict.fromkeys(paths))
            places = match(names, self.cohort.root, files.paths, os.path.abspath(files.root))
            found = {name: at or 0 for name, at in zip(names, places, strict=True)}
            taken = files.take([found[path] for path in paths])  # a miss fails its digest
            root, paths, members = taken.root, taken.paths, taken.members
        self.patches = PatchSet(
            self.place,
            root,
            paths,
            listing.labels,
            listing.groups,
            [MicronsPerPixel(one) if one else None for one in listing.mpp],
            members,
            slides={
                new: self.cohort.slides[old]
                for new, old in zip(paths, listing.paths, strict=True)
                if self.cohort.slides
            },
            xy=listing.xy,
            tile_side=run.record.tile.side,
        )

    def read(self, row: int) -> np.ndarray | None:
        with suppress(HistoshiftError):
            patch = decode(self.patches, row)
            if not patch.fault and patch.digest.hex() == self.listing.digests[row]:
                return patch.pixels
        return None

    def before_and_after(
        self, rows: Iterable[int], count: int
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the first `count` of these that can be shown, each with its normalised copy."""
        from pipeline.runtime.device import choose_device, download
        from pipeline.stain.batches import NormalisedPatches

        listing, stain = self.listing, self.record.spec.stain
        pairs: list[tuple[np.ndarray, np.ndarray]] = []
        for row in islice(rows, 4 * count):
            if len(pairs) < count and (pixels := self.read(row)) is not None:
                slide = listing.paths[row] if self.cohort.slides else None
                fit = self.cohort.stains.get(fit_key(stain.scope, listing.groups[row], slide))
                # The one fit stands under every key, since a moved slide may have another name.
                fits = dict.fromkeys(("", listing.groups[row], self.patches.paths[row]), fit)
                source = NormalisedPatches(
                    self.patches, stain, fits if self.cohort.stains else {}, choose_device("cpu")
                )
                pairs += [
                    (pixels, download(batch.images)[0])
                    for batch in source.batches([row])
                    if batch.images is not None
                ]
        return pairs
