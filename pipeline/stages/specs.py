"""Deciding the FeatureSpec of an extraction, and loading the encoder that goes with it."""

from statistics import median_low

import torch

from pipeline.config import Config
from pipeline.encoders.encoder import Encoder
from pipeline.patches.decode import first_readable
from pipeline.patches.patchset import PatchSet
from pipeline.runtime.progress import log
from pipeline.spec import FeatureSpec
from pipeline.stain.record import earlier_spec
from pipeline.stain.reference import stain_spec
from pipeline.units import MicronsPerPixel, Pixels


def new_spec(
    patches: PatchSet, config: Config, device: torch.device
) -> tuple[FeatureSpec, Encoder]:
    if stain := earlier_spec(patches):
        log.info(
            f"{patches.origin} is already normalised ({stain.method}, for each {stain.scope}), "
            "so its own stain settings stand."
        )
    stain = stain or stain_spec(config.stain)
    wanted = config.encoder
    encoder = Encoder(
        wanted.name, wanted.weights, wanted.stages, wanted.size, device, wanted.precision
    )
    spec = FeatureSpec(
        encoder=encoder.name,
        weights_sha256=encoder.weights_sha256,
        stages=encoder.stages,
        size=encoder.size,
        mpp=_input_scale(patches, encoder.size),
        mean=encoder.mean,
        std=encoder.std,
        stain=stain,
    )
    return spec, encoder


def encoder_for(
    spec: FeatureSpec, owner: object, weights: str | None, device: torch.device, precision: str
) -> Encoder:
    """Load the encoder that `spec` names, and make sure that it is the very same."""
    encoder = Encoder(spec.encoder, weights, spec.stages, spec.size, device, precision)
    loaded = {"weights_sha256": encoder.weights_sha256, "mean": encoder.mean, "std": encoder.std}
    spec.require_same(
        spec.model_copy(update=loaded),
        (owner, weights or f"the download of {spec.encoder}"),
        f"Give --weights the file that {owner} was made with.",
    )
    return encoder


def note_scale(patches: PatchSet, spec: FeatureSpec) -> None:
    if any(patches.mpp) and not spec.mpp:
        log.info(f"The source stated no microns a pixel, so {patches.origin} is not rescaled.")
    elif spec.mpp and not all(patches.mpp):
        log.info(f"Patches of {patches.origin} that state no microns a pixel are not rescaled.")


def _input_scale(patches: PatchSet, size: Pixels | None) -> MicronsPerPixel | None:
    """Return the microns that a pixel of a typical patch spans, once it is resized."""
    stated = [mpp for mpp in patches.mpp if mpp]
    if not stated:
        return None
    typical = median_low(stated)
    if size is None:
        return typical
    rows = (row for row, mpp in enumerate(patches.mpp) if mpp == typical)
    side = min(first_readable(patches, rows).pixels.shape[:2])
    return MicronsPerPixel(typical * side / size)
