"""The real StainTools, from the `staintools` extra. It is slow, and varies from run to run."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from pipeline.errors import HistoshiftError
from pipeline.runtime.device import download, upload
from pipeline.spec import StainFit, StainSpec
from pipeline.stain import methods
from pipeline.stain.optical_density import to_density, to_rgb
from pipeline.stain.tissue import keep_glass


def normalise(
    images: Tensor, spec: StainSpec, shared: Sequence[StainFit | None] | None = None
) -> tuple[Tensor, Tensor]:
    """Stand in for `methods.normalise`, with its rules for bare patches and for glass."""
    import staintools

    peer = staintools.StainNormalizer(spec.method)
    peer.stain_matrix_target = np.reshape(spec.reference[:6], (2, 3))
    peer.maxC_target = np.reshape(spec.reference[6:], (1, 2))
    bare = methods.normalise(images, spec)[1]
    results = [
        image if skip else peer.transform(image)
        for image, skip in zip(download(images), bare.tolist(), strict=True)
    ]
    after = to_density(upload(np.stack(results), images.device))
    result = to_rgb(keep_glass(to_density(images), after))
    return methods.unless_bare(bare, images, result), bare


def choose_backend(name: str, spec: StainSpec) -> methods.Normalise:
    if name == "torch":
        return methods.normalise
    if name != "staintools":
        raise HistoshiftError(f"There is no backend '{name}'. Choose torch or staintools.")
    if spec.scope != "patch" or spec.method not in ("vahadane", "macenko"):
        raise HistoshiftError(
            "The staintools backend runs Vahadane or Macenko, fitted for each patch. "
            "Use --scope patch with one of those, or the torch backend."
        )
    try:
        import staintools  # noqa: F401
    except ImportError as error:
        raise HistoshiftError(
            f'StainTools does not import ({error}). In a checkout, run: pip install ".[staintools]"'
        ) from None
    return normalise
