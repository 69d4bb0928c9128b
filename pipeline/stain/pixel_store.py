"""Normalised patches kept on the disk while an encoder trains, so that each is normalised once."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, groupby
from pathlib import Path

import numpy as np
import torch

from pipeline.patches.decode import Patch
from pipeline.patches.stacks import Stack
from pipeline.runtime.device import upload
from pipeline.runtime.progress import progress
from pipeline.runtime.workers import Crew, batch_pixels, batch_rows, in_parallel
from pipeline.stain.batches import Batch, Normalised, NormalisedPatches
from pipeline.stored import DIGEST_BYTES

_ENTRY = np.dtype(
    [
        ("start", "i8"),
        ("shape", "i8", 3),
        ("mpp", "f8"),
        ("bare", "?"),
        ("seed", "i8", 3),
        ("digest", "u1", DIGEST_BYTES),
    ]
)


class PixelStore:
    """A file of pixels, and an index of it. An unreadable patch has no pixels."""

    def __init__(self, path: Path) -> None:
        self.index, self._pixels = np.load(path.with_suffix(".npy")), np.memmap(path, np.uint8, "r")

    def __getitem__(self, row: int) -> np.ndarray:
        start, shape = self.index["start"][row], self.index["shape"][row]
        return np.asarray(self._pixels[start : start + shape.prod()]).reshape(shape)

    def mpp(self, row: int) -> float | None:
        return float(self.index["mpp"][row]) or None


@dataclass(frozen=True, kw_only=True)
class StoredPatches(NormalisedPatches):
    store: PixelStore

    def ahead(self, tasks: Iterable[Sequence[int]], crew: Crew) -> Generator[list[Stack]]:
        return ([] for _ in tasks)

    def batches(self, rows: Iterable[int], ready: Sequence[Stack] = ()) -> Iterator[Batch]:
        index = self.store.index
        for (shape, _), alike in groupby(
            rows, lambda row: (self.store[row].shape, self.store.mpp(row))
        ):
            for part in batched(
                alike, max(1, batch_pixels(self.device) // max(1, shape[0] * shape[1]))
            ):
                patches = [
                    Patch(row, index["digest"][row].tobytes(), self.store[row]) for row in part
                ]
                images = (
                    upload(np.stack([one.pixels for one in patches]), self.device)
                    if shape[0]
                    else None
                )
                facts = (torch.from_numpy(index[name][list(part)]) for name in ("bare", "seed"))
                yield Batch(patches, images, *facts)


def store(source: NormalisedPatches, path: Path) -> StoredPatches:
    def work(rows: Sequence[int]) -> list[Normalised]:
        return [one for batch in source.batches(rows) for one in batch.on_host()]

    patches, device = source.patches, source.device
    index = np.zeros(len(patches), _ENTRY)
    with (
        path.open("wb") as file,
        progress(f"Normalising {patches.origin.name}", len(patches), "patches") as advance,
    ):
        for done in in_parallel(work, batched(range(len(patches)), batch_rows(device)), device):
            for patch, pixels, bare, seed in done:
                index[patch.row] = (
                    file.tell(),
                    pixels.shape,
                    patches.mpp[patch.row] or 0,
                    bare,
                    seed,
                    list(patch.digest),
                )
                file.write(pixels.tobytes())
            advance(len(done))
    np.save(path.with_suffix(".npy"), index)
    return StoredPatches(patches, source.spec, source.fits, device, store=PixelStore(path))
