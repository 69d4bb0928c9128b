"""Which pixels are tissue, which patches are too bare to fit, and keeping glass clear."""

import torch
from torch import Tensor

from pipeline.stain.colour import luminance

TISSUE_LUMINANCE = 0.563  # a CIELAB lightness of 80
MIN_TISSUE_PIXELS = 64
MIN_TISSUE_SHARE = 0.015  # near 1%, a stain's 99th percentile is a measure of the glass
MIN_CONTRAST = 2.0  # grey levels; below it the "tissue" is one flat colour
SAMPLE_PIXELS = 4096
GLASS_DENSITY = 0.15  # no channel darker than 220
_PROBED_PIXELS = 2 * SAMPLE_PIXELS
_GOLDEN = (5**0.5 - 1) / 2


def _scatter(count: int, device: torch.device) -> Tensor:
    """Return fixed points in [0, 1) of which every prefix is evenly spread."""
    return (torch.arange(count, dtype=torch.float64) * _GOLDEN).frac().to(device)


def sample_tissue(rgb: Tensor) -> tuple[Tensor, Tensor]:
    """Draw a fixed sample of each patch's tissue pixels.

    `rgb` is B x 3 x pixels. Returns the sample, B x 3 x SAMPLE_PIXELS, and which patches are bare:
    glass, nearly glass or one flat colour. A bare patch's sample means nothing.
    """
    pixels = rgb.shape[-1]
    if pixels > _PROBED_PIXELS:
        positions = (_scatter(_PROBED_PIXELS, rgb.device) * pixels).long()
        rgb = rgb.gather(2, positions.expand(len(rgb), 3, -1))
    tissue = luminance(rgb) < TISSUE_LUMINANCE
    found = tissue.sum(1, keepdim=True)
    tissue_first = tissue.logical_not().argsort(dim=1, stable=True)
    if pixels > _PROBED_PIXELS:  # the probe is evenly spread already
        turns = torch.arange(SAMPLE_PIXELS, device=rgb.device) % found.clamp(min=1)
    else:
        turns = (_scatter(SAMPLE_PIXELS, rgb.device) * found).long()
    sample = rgb.gather(2, tissue_first.gather(1, turns)[:, None].expand(-1, 3, -1))

    scarce = found[:, 0] / rgb.shape[-1] < max(MIN_TISSUE_SHARE, MIN_TISSUE_PIXELS / pixels)
    flat = sample[..., :512].float().std(2).amax(1) < MIN_CONTRAST
    return sample, scarce | flat


def keep_glass(before: Tensor, after: Tensor) -> Tensor:
    """Cap the density `after` in place, so that glass gets no darker than it was `before`.

    Scaling up a pale patch's stains would tint its glass too. The cap lifts steeply, and without
    a step, for pixels denser than glass.
    """
    darkest = before.amax(1, keepdim=True)
    return after.clamp_(max=darkest.add_((darkest - GLASS_DENSITY).relu_(), alpha=10))
