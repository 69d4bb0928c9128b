"""Which pixels are tissue, which patches are too bare to fit, and keeping glass clear."""

from functools import lru_cache

import torch
from torch import Tensor

from pipeline.stain.colour import luminance

TISSUE_LUMINANCE = 0.563  # a CIELAB lightness of 80
MIN_TISSUE_PIXELS = 64
MIN_TISSUE_SHARE = 0.015  # near 1%, a stain's 99th percentile is a measure of the glass
MIN_CONTRAST = 2.0  # grey levels; below it the "tissue" is one flat colour
SAMPLE_PIXELS = 16_384
GLASS_DENSITY = 0.15  # no channel darker than 220
GLASS_TINT = 0.02  # both stains absorb green more than red or blue; glass barely does
_GOLDEN = (5**0.5 - 1) / 2


@lru_cache(8)
def _scattered(pixels: int, count: int) -> Tensor:
    """Return `count` different positions, of which every prefix is evenly spread."""
    lots = torch.arange(pixels, dtype=torch.float64).mul_(_GOLDEN).frac_()
    return lots.topk(count, largest=False).indices


def sample_tissue(rgb: Tensor, count: int = SAMPLE_PIXELS) -> tuple[Tensor, Tensor]:
    """Draw a fixed sample of each patch's tissue pixels, repeating them where they are too few.

    `rgb` is B x 3 x pixels. Returns the sample, B x 3 x count, and which patches are bare: glass,
    nearly glass or one flat colour. A bare patch's sample means nothing.
    """
    pixels = rgb.shape[-1]
    positions = _scattered(pixels, min(pixels, count)).to(rgb.device)
    probed = rgb.gather(2, positions.expand(len(rgb), 3, -1))
    tissue = luminance(probed) < TISSUE_LUMINANCE
    ranks = tissue.cumsum(1)  # from 1; the other pixels all go to place 0
    found, places = ranks[:, -1:], torch.arange(len(positions), device=rgb.device).expand_as(ranks)
    listed = ranks.new_zeros(len(rgb), len(positions) + 1).scatter_(1, ranks * tissue, places)[
        :, 1:
    ]
    turns = torch.arange(count, dtype=torch.float32, device=rgb.device).add_(0.5)
    turns = turns - (turns / found.clamp(min=1)).floor_().mul_(found.clamp(min=1))  # % is slow
    sample = probed.gather(2, listed.gather(1, turns.long())[:, None].expand(-1, 3, -1))

    scarce = found[:, 0] / len(positions) < max(MIN_TISSUE_SHARE, MIN_TISSUE_PIXELS / pixels)
    flat = sample[..., :512].float().std(2).amax(1) < MIN_CONTRAST
    return sample, scarce | flat


def keep_glass(before: Tensor, after: Tensor) -> Tensor:
    """Cap the density `after` in place, so that glass gets no darker than it was `before`.

    Scaling up a pale patch's stains would tint its glass too. The cap lifts steeply, and without
    a step, for pixels that are denser than glass or have the hue of a stain.
    """
    red, green, blue = before.unbind(1)
    darkest = torch.maximum(red, blue).clamp_(min=green)
    tint = green.sub(torch.minimum(red, blue)).sub_(GLASS_TINT).relu_()
    stained = (darkest - GLASS_DENSITY).relu_().add_(tint)
    return after.clamp_(max=darkest.add_(stained, alpha=10)[:, None])
