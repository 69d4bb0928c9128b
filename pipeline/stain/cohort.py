"""One fit of the stains for a whole cohort, or for each group in it."""

import heapq
import math
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import batched, chain, compress

import numpy as np
import torch
from torch import Tensor

from pipeline.errors import some
from pipeline.patches.decode import Patch, decode
from pipeline.patches.patchset import PatchSet
from pipeline.runtime.device import upload
from pipeline.runtime.progress import log, progress
from pipeline.runtime.workers import in_parallel
from pipeline.spec import COHORT, StainFit, StainScope, StainSpec, fit_key
from pipeline.stain.methods import fit_one
from pipeline.stain.optical_density import to_density
from pipeline.stain.record import read_tag
from pipeline.stain.tissue import sample_tissue
from pipeline.tables import rows_by_value

type SharedFits = Mapping[str, StainFit | None]
COHORT_PATCHES, GROUP_PATCHES = 512, 64
POOLED_PIXELS, PIXELS_A_PATCH = 1 << 16, 4096
OUTLIER_DISTANCE = 5  # in medians, from the median hue
# Shared fits are small, and are stored and compared; on the CPU they are the same for every device.
CPU = torch.device("cpu")


def key_of(patches: PatchSet, scope: StainScope, row: int) -> str:
    return fit_key(scope, patches.groups[row], patches.paths[row] if patches.slides else None)


def tissue_of(pixels: np.ndarray) -> Tensor | None:
    """Return a sample of one H x W x 3 image's tissue, or None if it is bare."""
    sample, bare = sample_tissue(upload(pixels[None], CPU).flatten(2), PIXELS_A_PATCH)
    return None if bare.item() else sample[0]


def fit_pooled(method: str, samples: Iterable[Tensor | None]) -> StainFit | None:
    """Fit on an equal share of each image's tissue. The order of the images does not matter."""
    found = sorted(
        (one for one in samples if one is not None), key=lambda one: one.numpy().tobytes()
    )
    if not found:
        return None
    images = torch.stack(_without_outliers(found))
    pool = images[..., : POOLED_PIXELS // len(images)].permute(1, 2, 0).flatten(1)[None]
    return fit_one(method, pool, pool)


def steadied(fit: StainFit | None, spec: StainSpec) -> StainFit | None:
    """Take eosin's strength halfway towards where haematoxylin's would put it.

    Every cohort has nuclei, so haematoxylin's strength tells of the lab. Eosin's tells as much of
    the class mix, and scaling by all of it would make one tissue look different in two cohorts.
    """
    if fit is None or spec.method == "reinhard":
        return fit
    implied = fit[6] * spec.reference[7] / spec.reference[6]
    return (*fit[:7], round(math.sqrt(fit[7] * implied), 4))


def _without_outliers(samples: list[Tensor]) -> list[Tensor]:
    """Drop patches of a very unusual hue, such as ink: a few would capture one of the stains."""
    hues = torch.stack([to_density(one[:, :512]).mean(1) for one in samples])
    hues = torch.nn.functional.normalize(hues, dim=1)
    distances = (hues - hues.median(0).values).norm(dim=1)
    usual = distances <= OUTLIER_DISTANCE * distances.median().clamp(min=0.02)
    return list(compress(samples, usual.tolist()))


def fit_shared(
    patches: PatchSet, spec: StainSpec, known: SharedFits | None = None
) -> dict[str, StainFit | None]:
    """Fit whatever the spec's scope shares between patches, apart from what is `known`."""
    if spec.scope == "patch" or spec.method == "none":
        return {}
    known = known if known and not patches.slides else {}
    keys = (key_of(patches, spec.scope, row) for row in range(len(patches)))
    chosen = {
        key: _choose(patches, rows, COHORT_PATCHES if key == COHORT else GROUP_PATCHES)
        for key, rows in rows_by_value(keys).items()
        if key not in known
    }
    fits = {}
    with progress("Fitting stains", sum(map(len, chosen.values())), "patches") as advance:
        for key, rows in chosen.items():
            fits[key] = _fit_or_inherit(patches, rows, spec)
            advance(len(rows))
    if unfit := [key or str(patches.origin) for key, fit in fits.items() if fit is None]:
        log.warning(
            f"Found too little stained tissue in {some(unfit)}; left its colours as they are."
        )
    return {**known, **fits}


def fit_cohort(patches: PatchSet, method: str) -> StainFit | None:
    """Fit on the pixels as they are, whether or not they were normalised."""
    return _fit_rows(patches, _choose(patches, range(len(patches)), COHORT_PATCHES), method)


def _fit_or_inherit(patches: PatchSet, rows: Sequence[int], spec: StainSpec) -> StainFit | None:
    """Fit on the raw patches in `rows`. Those that `normalize` wrote bring their originals' fit."""
    inherited: list[StainFit | None] = []

    def is_raw(patch: Patch) -> bool:
        if tag := read_tag(patches, patch):
            inherited.append(tag.fit)
        return tag is None

    fit = steadied(_fit_rows(patches, rows, spec.method, is_raw), spec)
    return fit or min(filter(None, inherited), default=None)


def _fit_rows(
    patches: PatchSet, rows: Sequence[int], method: str, wanted: Callable[[Patch], bool] = bool
) -> StainFit | None:
    def sample(part: Sequence[int]) -> list[Tensor | None]:
        decoded = (decode(patches, row) for row in part)
        return [tissue_of(one.pixels) for one in decoded if not one.fault and wanted(one)]

    return fit_pooled(method, chain.from_iterable(in_parallel(sample, batched(rows, 8), CPU)))


def _choose(patches: PatchSet, rows: Iterable[int], count: int) -> list[int]:
    """Draw rows by a hash of the file's own name, so that order and folders do not matter."""

    def lot(row: int) -> int:
        return zlib.crc32(patches.keys[row].rpartition("/")[2].encode())

    return heapq.nsmallest(count, rows, key=lot)
