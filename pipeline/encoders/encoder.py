"""A frozen encoder on its tuned path: pixels in, pooled stages out."""

import os
from collections.abc import Callable

import torch
from torch import Tensor, nn

from pipeline.encoders.any_model import LAST_STAGE, frozen, stage_indices
from pipeline.encoders.calibration import MOST_ERROR, calibrate
from pipeline.encoders.foundation import FOUNDATIONS
from pipeline.encoders.fused_resnet import FusedResNet, can_fuse, has_onednn
from pipeline.encoders.int8_resnet import Ranges, quantise
from pipeline.encoders.loading import full_name, input_size, load_model, preprocessing, weights_hash
from pipeline.encoders.undrawn import Undrawn
from pipeline.errors import HistoshiftError
from pipeline.runtime.device import DTYPES, choose_precision
from pipeline.runtime.progress import log
from pipeline.spec import Stage
from pipeline.units import Pixels

# On the CPU a few patches keep a layer's activations in the core's cache; more are slower.
CPU_BATCH_PIXELS = 4 * 224 * 224
CUDA_BATCH_PIXELS = 512 * 224 * 224


class Encoder:
    def __init__(
        self,
        name: str,
        weights: str | None,
        stages: tuple[Stage, ...],
        size: Pixels | None,
        device: torch.device,
        precision: str,
    ) -> None:
        self.name, self.device = full_name(name), device
        self.weights = weights and os.path.abspath(weights)
        self.precision = choose_precision(precision, device)
        self.size = size = input_size(self.name, size)
        with Undrawn():
            model = load_model(self.name, weights, size)
        self.weights_sha256 = weights_hash(model)
        self.preprocessing = preprocessing(self.name, model).to(device)
        self._batch_pixels = CUDA_BATCH_PIXELS if device.type == "cuda" else CPU_BATCH_PIXELS

        offered = {LAST_STAGE, *(() if self.name in FOUNDATIONS else stage_indices(model))}
        self.stages = tuple(sorted(stage for stage in set(stages) if stage in offered))
        if not self.stages:
            raise HistoshiftError(f"{self.name} has stage 4 only. Add --set encoder.stages=[4].")
        dtype = DTYPES[self.precision]
        self._run: Callable[[Tensor], list[Tensor]]
        if ranges := self._int8_ranges(model, precision):
            self.precision, self._run = "int8", quantise(model, self.stages, ranges, dtype)
        elif can_fuse(model):
            self._run = FusedResNet(model, self.stages, device, dtype)
        else:
            self._run = frozen(model, self.stages, device, dtype)
        try:
            with torch.inference_mode():
                probe = self(torch.zeros(1, 3, size or 224, size or 224, device=device))
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, AssertionError, TypeError, ValueError) as error:
            raise HistoshiftError(
                f"{self.name} does not run on {size or 224} px patches ({error}). Try --set "
                "encoder.size=N with the size that it was made for, and --set encoder.stages=[4]."
            ) from error
        self.widths = {stage: one.shape[1] for stage, one in zip(self.stages, probe, strict=True)}

    def __call__(self, images: Tensor) -> list[Tensor]:
        """Encode B x 3 x H x W images, valued 0 to 255, into one B x width tensor a stage."""
        x = self.preprocessing(images)
        count = max(1, self._batch_pixels // x[0, 0].numel())
        parts = [self._run(part) for part in x.split(count)]
        return [torch.cat(stage) for stage in zip(*parts, strict=True)]

    def _int8_ranges(self, model: nn.Module, precision: str) -> Ranges | None:
        """Calibrate for int8 if that is wanted and possible, and stays close to float32."""
        if precision not in ("auto", "int8"):
            return None
        # Grouped convolutions, as in ResNeXt, are slower in int8.
        plain = can_fuse(model) and all(getattr(one, "groups", 1) == 1 for one in model.modules())
        why = "it is for plain ResNets on x86 processors with AVX2"
        if plain and has_onednn(self.device, torch.float32):
            ranges, error = calibrate(model, self.weights_sha256, self.preprocessing)
            if error <= MOST_ERROR:
                return ranges
            why = f"its features are {error:.0%} from float32's, and the limit is {MOST_ERROR:.0%}"
            if precision == "auto":
                log.info(f"{self.name} runs in {self.precision}, not int8: {why}.")
        if precision == "int8":
            raise HistoshiftError(f"{self.name} cannot run in int8: {why}. Use --precision auto.")
        return None
