"""The stains that every patch is brought to: built in, or from the user's image or cohort."""

import json
from pathlib import Path

import numpy as np

from pipeline.config import StainConfig
from pipeline.errors import HistoshiftError
from pipeline.patches.decode import first_readable
from pipeline.patches.inputs import open_input
from pipeline.resources import DATA
from pipeline.runtime.device import upload
from pipeline.spec import StainFit, StainSpec
from pipeline.stain.cohort import CPU, fit_cohort
from pipeline.stain.methods import fit_one
from pipeline.stain.record import StainRecord
from pipeline.stain.tissue import sample_tissue

REFERENCE_PIXELS = 1 << 18


def stain_spec(config: StainConfig) -> StainSpec:
    if config.method == "none":
        return StainSpec(method="none", scope="patch", reference=())
    if config.reference is None:
        reference = tuple(json.loads((DATA / "stain-reference.json").read_bytes())[config.method])
    else:
        reference = _from_path(Path(config.reference), config.method)
    return StainSpec(method=config.method, scope=config.scope, reference=reference)


def fit_image(pixels: np.ndarray, method: str) -> StainFit | None:
    """Fit one H x W x 3 image, as a patch is fitted but on more of its pixels."""
    rgb = upload(pixels[None], CPU).flatten(2)
    tissue, bare = sample_tissue(rgb, REFERENCE_PIXELS)
    return None if bare.item() else fit_one(method, tissue, rgb)


def required(fit: StainFit | None, name: object) -> StainFit:
    if fit is None:
        raise HistoshiftError(
            f"{name} cannot be the stain reference: it is blank, or shows one stain only. "
            "Choose tissue with both nuclei and stroma, or use the built-in reference."
        )
    return fit


def _from_path(path: Path, method: str) -> StainFit:
    if path.suffix == ".json" and path.is_file():
        spec = StainRecord.loads(path.read_bytes(), path).spec
        if spec.method != method:
            raise HistoshiftError(
                f"{path} is for {spec.method}. Add --set stain.method={spec.method}."
            )
        return spec.reference
    patches = open_input(path)
    first = first_readable(patches)
    fit = fit_image(first.pixels, method) if len(patches) == 1 else fit_cohort(patches, method)
    return required(fit, path)
