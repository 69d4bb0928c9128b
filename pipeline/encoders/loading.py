"""Building a timm encoder with real weights. There is no way to get random ones by accident."""

import hashlib
from pathlib import Path
from typing import Any

import timm
from torch import nn

from pipeline.errors import HistoshiftError, suggest
from pipeline.units import Pixels

# In timm these bare names mean later, retrained weights; the paper's are torchvision's.
SHORT_NAMES = {f"resnet{depth}": f"resnet{depth}.tv_in1k" for depth in (50, 101, 152)}


def full_name(name: str) -> str:
    """Return `architecture.tag`, so that one encoder has one name in a spec."""
    name = SHORT_NAMES.get(name, name)
    if ":" in name:  # hf-hub:owner/model
        return name
    if not timm.is_model(name):
        hint = suggest(name.partition(".")[0], timm.list_models())
        raise HistoshiftError(f"timm has no encoder named '{name}'. {hint}")
    try:
        listed = timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        tags = timm.models.get_arch_pretrained_cfgs(name.partition(".")[0])
        raise HistoshiftError(
            f"timm has no weights named '{name}'. {suggest(name, tags)}"
        ) from None
    return f"{listed.architecture}.{listed.tag}" if listed and listed.tag else name


def load_model(name: str, weights: str | None, size: Pixels | None) -> nn.Module:
    """Return the encoder without its classifier, in evaluation mode."""
    options: dict[str, Any] = {}
    if _is_plain_transformer(name):
        options |= {"dynamic_img_size": True, "dynamic_img_pad": True}
    elif _fixed_size(name):
        options["img_size"] = size
    model: nn.Module
    if weights is not None and not Path(weights).is_file():
        raise HistoshiftError(f"The weights file {weights} is missing. Give --weights its path.")
    if weights is not None and ":" in name:  # timm would ignore the file
        raise HistoshiftError(f"With --weights, give --encoder an architecture's name, not {name}.")
    try:
        if weights is not None:
            options["pretrained_cfg_overlay"] = _strict_source(name, weights)
        model = timm.create_model(name, pretrained=True, num_classes=0, **options)
    except Exception as error:  # the hub, the unpickler and each architecture have their own kinds
        raise _explain(name, weights, error) from error
    return model.eval().requires_grad_(False)


def _strict_source(name: str, weights: str) -> dict[str, Any]:
    """Describe a weights file so that timm loads it strictly.

    When timm drops a classifier itself it stops checking the other keys: ResNet-50's weights would
    load into ResNet-152, and leave most of it random. So the classifier is dropped here.
    """
    state = timm.models.load_state_dict(weights)  # safetensors, or torch.load(weights_only=True)
    listed = timm.models.get_pretrained_cfg(name)
    heads = (listed and listed.classifier) or ("head", "fc")
    prefixes = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))
    body = {key: value for key, value in state.items() if not key.startswith(prefixes)}
    if not body:  # timm would take that as a reason to download
        raise RuntimeError("an empty state_dict")
    return {"state_dict": body, "num_classes": 0, "label_offset": 0}


def input_size(name: str, size: Pixels | None) -> Pixels | None:
    """Return `size`; or, where patches were to keep their own and the encoder takes one, that."""
    return size or (None if _is_plain_transformer(name) else _fixed_size(name))


def _fixed_size(name: str) -> Pixels | None:
    listed = timm.models.get_pretrained_cfg(name) if timm.is_model(name) else None
    return Pixels(listed.input_size[-1]) if listed and listed.fixed_input_size else None


def _is_plain_transformer(name: str) -> bool:
    return timm.models.is_model_in_modules(name, ["vision_transformer", "deit", "eva"])


def _explain(name: str, weights: str | None, error: Exception) -> HistoshiftError:
    if weights is None:
        cause = str(error).strip().partition("\n")[0][:200]
        return HistoshiftError(
            f"The weights of {name} could not be downloaded ({cause}). Get them on a machine that "
            "reaches huggingface.co and give the file with --weights, or choose another --encoder."
        )
    cause = (
        "it is for another architecture"
        if "state_dict" in str(error)
        else "it is not a whole safetensors file, or a torch file of tensors alone"
    )
    return HistoshiftError(
        f"{weights} does not load into {name}: {cause}. "
        "Give --weights a state dict, and --encoder the architecture that it came from."
    )


def weights_hash(model: nn.Module) -> str:
    """Hash the values, so that the same weights match whichever file they came from."""
    digest = hashlib.sha256()
    for _, tensor in sorted(model.named_parameters()) + sorted(_running_statistics(model)):
        digest.update(tensor.detach().float().contiguous().numpy().data)
    return digest.hexdigest()


def _running_statistics(model: nn.Module) -> list[tuple[str, Any]]:
    return [item for item in model.named_buffers() if item[0].endswith(("_mean", "_var"))]
