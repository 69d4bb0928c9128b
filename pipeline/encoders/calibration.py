"""Calibrating an encoder for int8 and checking it against float32, once for each set of weights."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from platformdirs import user_cache_path
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from pipeline.config import ViewsConfig
from pipeline.encoders import int8_resnet
from pipeline.patches.synthetic import CLASSES, LAB_A, LAB_B, draw_patch
from pipeline.runtime.device import upload
from pipeline.runtime.outputs import whole_or_nothing
from pipeline.stain.views import vary
from pipeline.stored import crc32

METHOD = 1  # raise it with any change to the images or the quantisation, so that none is reused
# The probes' distance from float32, as a share of their distance from their mean, at the worst
# stage. ResNet-50, whose accuracy in int8 is in docs/benchmarks.md, has 0.075.
MOST_ERROR = 0.12
_VARIED = ViewsConfig(count=2, flip=True, stain=0.5, saturation=0.5, blur=2, noise=8, zoom=1)


def calibrate(
    model: Any, weights_sha256: str, standardise: Callable[[Tensor], Tensor]
) -> tuple[int8_resnet.Ranges, float]:
    """Return the ranges to quantise by, and the error that they give on the probes."""
    # Without VNNI a pair of products can saturate, so the error depends on the processor.
    processor = sorted(name for name, has in torch.cpu.get_capabilities().items() if has is True)
    setting = crc32([METHOD, processor, standardise(torch.ones(1, 3, 1, 1)).tolist()])
    file = user_cache_path("histoshift") / f"int8-{weights_sha256[:32]}-{setting:08x}.safetensors"
    with suppress(OSError, SafetensorError, KeyError):
        found = load(file.read_bytes())
        if found.pop("crc32").item() == _checksum(found):
            return found, found["error"].item()

    with torch.inference_mode():
        calibration, probes = standardise(_tissue(16, seed=0)), standardise(_tissue(8, seed=1))
        ranges, exact = int8_resnet.measure(model, calibration, probes)
        rough = int8_resnet.quantise(model, int8_resnet.ALL_STAGES, ranges, torch.float32)(probes)
        errors = [
            (a - b).norm() / (b - b.mean(0)).norm() for a, b in zip(rough, exact, strict=True)
        ]
    found = {**ranges, "error": torch.stack(errors).nan_to_num(torch.inf).max()}
    # With a read-only home, the next run calibrates again.
    with suppress(OSError), whole_or_nothing(file, f"{os.getpid()}.draft") as draft:
        draft.write_bytes(save({**found, "crc32": torch.tensor(_checksum(found))}))
    return found, found["error"].item()


def _checksum(tensors: dict[str, Tensor]) -> int:
    return crc32({name: tensor.tolist() for name, tensor in tensors.items()})


def _tissue(count: int, seed: int) -> Tensor:
    """Draw every class in both labs' stains. Half are varied as views are; two lie beside glass."""
    rng = np.random.default_rng(seed)
    drawn = [draw_patch(CLASSES[at % 4], (LAB_A, LAB_B)[at // 4 % 2], rng) for at in range(count)]
    plain, rest = upload(np.stack(drawn), int8_resnet.CPU).float().chunk(2)
    plain[1, :, :96] = plain[2, :, :, 48:] = 245
    return torch.cat([plain, vary(rest, [[at] for at in range(len(rest))], 1, _VARIED)])
