"""Stain normalisation of arrays, for Python users."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image
from torch import Tensor

from pipeline.config import load_config
from pipeline.errors import HistoshiftError
from pipeline.patches.pixel_formats import to_rgb
from pipeline.runtime.device import choose_device, download, upload
from pipeline.runtime.room import Room
from pipeline.runtime.workers import batch_pixels, in_parallel
from pipeline.spec import StainFit, StainMethod, StainScope, fit_key
from pipeline.stain import cohort
from pipeline.stain.reference import fit_image, required, stain_spec
from pipeline.stain.staintools_backend import choose_backend
from pipeline.tables import rows_by_value


class StainNormalizer:
    """Brings H&E patches to the stains of a reference, which is the built-in one until `fit`.

    `scope` says what stains are fitted on: each `patch`, each `group`, or the `cohort`, which is
    all that one call of `transform` gets.
    """

    def __init__(
        self,
        scope: StainScope = "patch",
        method: StainMethod = "vahadane",
        backend: str = "torch",
        device: str = "auto",
    ) -> None:
        settings = {"stain.scope": scope, "stain.method": method}
        self.spec = stain_spec(load_config("paper", settings).stain)
        self._normalise = choose_backend(backend, self.spec)
        self._device = choose_device(device)

    def fit(self, reference: ArrayLike) -> Self:
        """Take the reference from an H x W x 3 image, or from N x H x W x 3 patches."""
        images = _as_batch(reference)
        if self.spec.method != "none":
            one = len(images) == 1
            fit = fit_image(images[0], self.spec.method) if one else self._fit_together(images)
            self.spec = self.spec.model_copy(update={"reference": required(fit, "This image")})
        return self

    def transform(self, patches: ArrayLike, groups: Sequence[str] | None = None) -> np.ndarray:
        """Normalise N x H x W x 3 uint8 patches, or a single one, into a new array."""
        patches = np.asarray(patches)
        images = _as_batch(patches)
        shared = self._shared_fits(images, groups)
        result = np.empty(images.shape, np.uint8)
        pixels, room = images.shape[1] * images.shape[2], Room()
        count = max(1, batch_pixels(self._device) // pixels)

        def fill(start: int, part: slice) -> None:
            rows = slice(start + part.start, start + part.stop)
            batch = upload(images[rows], self._device)
            result[rows] = download(self._normalise(batch, self.spec, shared and shared[rows])[0])

        def work(start: int) -> list[None]:
            return [*room.parts(partial(fill, start), min(count, len(images) - start), pixels)]

        for _ in in_parallel(work, range(0, len(images), count), self._device):
            pass
        return result.reshape(patches.shape)

    def __call__(self, image: Any) -> Any:
        """Serve as a torchvision transform: a PIL image, or a (N x) 3 x H x W tensor, comes back
        as it came. A float tensor runs from 0 to 1. An array is taken as `transform` takes it."""
        if isinstance(image, Image.Image):
            return Image.fromarray(self.transform(to_rgb(image)))
        if not isinstance(image, Tensor):
            return self.transform(image)
        scale = 255 if image.is_floating_point() else 1
        if image.ndim < 3 or (scale > 1 and (image.min() < 0 or image.max() > 1)):
            raise HistoshiftError(
                "A tensor must be 3 x H x W, and uint8 or from 0 to 1. Put StainNormalizer before "
                "Normalize."
            )
        pixels = (image * scale).round().byte() if scale > 1 else image
        result = torch.from_numpy(self.transform(pixels.movedim(-3, -1).cpu().numpy())).movedim(
            -1, -3
        )
        return image.clone().copy_(result / scale)

    def _shared_fits(
        self, images: np.ndarray, groups: Sequence[str] | None
    ) -> list[StainFit | None] | None:
        scope = self.spec.scope
        if scope == "patch":
            return None
        if scope == "group" and (groups is None or len(groups) != len(images)):
            raise HistoshiftError("With scope='group', give transform one group for each patch.")
        names = [
            fit_key(scope, str(one)) for one in ([""] * len(images) if groups is None else groups)
        ]
        fits = {
            key: cohort.steadied(self._fit_together([images[row] for row in rows]), self.spec)
            for key, rows in rows_by_value(names).items()
        }
        return [fits[name] for name in names]

    def _fit_together(self, images: np.ndarray | list[np.ndarray]) -> StainFit | None:
        rows = np.random.default_rng(0).permutation(len(images))[: cohort.COHORT_PATCHES]
        return cohort.fit_pooled(self.spec.method, (cohort.tissue_of(images[row]) for row in rows))


def _as_batch(images: ArrayLike) -> np.ndarray:
    array = np.asarray(images)
    if (
        array.dtype != np.uint8
        or array.ndim not in (3, 4)
        or array.shape[-1] != 3
        or 0 in array.shape[-3:]
    ):
        raise HistoshiftError(
            f"Images must be uint8 RGB, H x W x 3 or N x H x W x 3; got {array.dtype} "
            f"{array.shape}."
        )
    return array[None] if array.ndim == 3 else array
