"""Choosing a device and a precision, and moving pixels there."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from pipeline.errors import HistoshiftError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


def choose_device(name: str = "auto") -> torch.device:
    """Turn `auto`, `cpu`, `cuda` or `cuda:N` into a device that exists."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    gpus = range(torch.cuda.device_count())
    present = ["cpu", *(["cuda"] if gpus else []), *(f"cuda:{gpu}" for gpu in gpus)]
    if name not in present:
        raise HistoshiftError(
            f"This machine has no device '{name}'. Give --device one of: auto, "
            f"{', '.join(present)}."
        )
    return torch.device(name)


def choose_precision(name: str, device: torch.device) -> str:
    """Choose a float type: bf16 where the hardware has it, as emulating it is slower than fp32."""
    if name in DTYPES:
        return name
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        processor = torch.cpu.get_capabilities()
        native = bool(processor.get("avx512_bf16") or processor.get("amx_bf16"))
    return "bf16" if native else "fp32"


@contextmanager
def true_float32() -> Iterator[None]:
    """Stop cuDNN from running float32 convolutions in TF32, which it does by default."""
    conv = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    before, conv.fp32_precision = conv.fp32_precision, "ieee"
    try:
        yield
    finally:
        conv.fp32_precision = before


def upload(images: np.ndarray, device: torch.device) -> Tensor:
    """Turn B x H x W x 3 host images into a B x 3 x H x W tensor on `device`."""
    batch = torch.from_numpy(np.require(images, requirements=["C", "W"]))
    if device.type == "cuda":
        batch = batch.pin_memory().to(device, non_blocking=True)
    return batch.permute(0, 3, 1, 2).contiguous()


def download(images: Tensor) -> np.ndarray:
    """Undo `upload`."""
    # Stacking planes is several times faster than torch's own permuting copy of bytes.
    return np.stack([plane.numpy() for plane in images.cpu().unbind(1)], axis=-1)
