"""An extraction that is ready to start: its patches, its spec, and the spec's encoder."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median_low
from typing import Self

import torch

from pipeline.cache import layout
from pipeline.cache.layout import Columns, Header
from pipeline.config import Config, load_config
from pipeline.encoders.encoder import Encoder
from pipeline.errors import HistoshiftError
from pipeline.patches.decode import first_readable
from pipeline.patches.patchset import PatchSet
from pipeline.runtime.progress import log
from pipeline.slides.records import Tile
from pipeline.spec import FeatureSpec
from pipeline.stain.batches import NormalisedPatches
from pipeline.stain.cohort import fit_shared
from pipeline.stain.record import earlier_spec
from pipeline.stain.reference import stain_spec
from pipeline.units import MicronsPerPixel, Pixels


@dataclass(frozen=True)
class Extraction:
    patches: PatchSet
    spec: FeatureSpec
    tile: Tile
    encoder: Encoder
    config: Config
    stored: NormalisedPatches | None = None  # the patches, if they are normalised already

    @classmethod
    def new(cls, patches: PatchSet, config: Config, device: torch.device) -> Self:
        """Decide the spec, from the config and the source's patches."""
        if stain := earlier_spec(patches):
            log.info(
                f"{patches.origin} is already normalised ({stain.method}, for each {stain.scope}), "
                "so its own stain settings stand."
            )
        stain = stain or stain_spec(config.stain)
        wanted, tile = config.encoder, typical_tile(patches)
        encoder = Encoder(
            wanted.name, wanted.weights, wanted.stages, wanted.size, device, wanted.precision
        )
        spec = FeatureSpec(
            encoder=encoder.name,
            weights_sha256=encoder.weights_sha256,
            stages=encoder.stages,
            size=encoder.size,
            mpp=tile.mpp and MicronsPerPixel(tile.mpp * (tile.side / (encoder.size or tile.side))),
            mean=encoder.preprocessing.mean,
            std=encoder.preprocessing.std,
            stain=stain,
        )
        return cls(patches, spec, tile, encoder, config)

    def of_target(self, patches: PatchSet) -> Self:
        return replace(
            self, patches=patches, config=load_config(self.config, {"views.count": 1}), stored=None
        )

    @cached_property
    def normalised(self) -> NormalisedPatches:
        if self.stored:
            return self.stored
        note_scale(self.patches, self.spec)
        fits = fit_shared(self.patches, self.spec.stain)
        return NormalisedPatches(self.patches, self.spec.stain, fits, self.encoder.device)

    @property
    def columns(self) -> Columns:
        patches = self.patches
        placed = {} if patches.xy is None else {"xy": patches.xy}
        return {name: getattr(patches, name) for name in (*layout.NAMES, "mpp")} | placed

    def header(self, shards: int = 1) -> Header:
        patches, views = self.patches, self.config.views
        return Header(
            spec=self.spec,
            rows=len(patches),
            block_rows=layout.block_rows(len(patches), shards),
            widths=self.encoder.widths,
            main_stages=self.spec.among(self.config.network.stages),
            views=views.count,
            variations=views.model_dump(exclude={"count"}) if views.count > 1 else {},
            listing=layout.listing_hash(self.columns),
            input=os.path.abspath(patches.origin),
            root=os.path.abspath(patches.root),
            weights=self.encoder.weights,
            device=self.encoder.device.type,
            precision=self.encoder.precision,
            stains=dict(self.normalised.fits),
            tile=self.tile,
            slides=dict(patches.slides),
            shards=shards,
        )


def encoder_for(
    spec: FeatureSpec, owner: object, weights: str | None, device: torch.device, precision: str
) -> Encoder:
    """Load the encoder that `spec` names, and make sure that it is the very same."""
    if spec.is_foreign:
        raise HistoshiftError(
            f"{owner} has another tool's features, so histoshift cannot make more like them. "
            "Extract them with that tool."
        )
    encoder = Encoder(spec.encoder, weights, spec.stages, spec.size, device, precision)
    scaling = {"mean": encoder.preprocessing.mean, "std": encoder.preprocessing.std}
    spec.require_same(
        spec.model_copy(update={"weights_sha256": encoder.weights_sha256, **scaling}),
        (owner, weights or f"the download of {spec.encoder}"),
        f"Give --weights the file that {owner} was made with.",
    )
    return encoder


def note_scale(patches: PatchSet, spec: FeatureSpec) -> None:
    if any(patches.mpp) and not spec.mpp and not patches.slides:
        log.info(f"The source stated no microns a pixel, so {patches.origin} is not rescaled.")
    elif spec.mpp and not all(patches.mpp):
        log.info(f"Patches of {patches.origin} that state no microns a pixel are not rescaled.")


def typical_tile(patches: PatchSet) -> Tile:
    stated = [mpp for mpp in patches.mpp if mpp]
    typical = median_low(stated) if stated else None
    rows = [row for row, mpp in enumerate(patches.mpp) if mpp == typical]
    sides = [
        min(first_readable(patches, rows[at : at + 8]).pixels.shape[:2])
        for at in range(0, len(rows), len(rows) // 9 + 1)
    ]
    return Tile(side=Pixels(median_low(sides)), mpp=typical)
