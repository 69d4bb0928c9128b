"""Building a timm encoder with real weights. There is no way to get random ones by accident."""

import hashlib
from pathlib import Path
from typing import Any

import timm.data
from huggingface_hub import constants as hub_settings
from torch import Tensor, nn

from pipeline.encoders import tvt
from pipeline.encoders.foundation import FOUNDATIONS, SIDE
from pipeline.encoders.preprocessing import Preprocessing
from pipeline.errors import HistoshiftError, suggest
from pipeline.runtime.progress import log
from pipeline.units import Pixels

# In timm the bare ResNet names mean later, retrained weights; the paper's are torchvision's.
SHORT_NAMES = {
    **{f"resnet{depth}": f"resnet{depth}.tv_in1k" for depth in (50, 101, 152)},
    "vit-b16": "vit_base_patch16_224.augreg2_in21k_ft_in1k",
    "convmixer": "convmixer_768_32.in1k",
}

# A mirror of the hub may ask for timeouts of years. httpcore2 2.19 passes them to epoll, which
# counts milliseconds in 32 bits, and so every download would fail.
_LONGEST_WAIT = 24 * 24 * 3600
hub_settings.HF_HUB_ETAG_TIMEOUT = min(hub_settings.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
hub_settings.HF_HUB_DOWNLOAD_TIMEOUT = min(hub_settings.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_WAIT)


def full_name(name: str) -> str:
    """Return `architecture.tag`, so that one encoder has one name in a spec."""
    for short, one in FOUNDATIONS.items():
        if _plain(name.removeprefix("hf-hub:")) in (_plain(short), _plain(one.hub)):
            return short
    name = next(
        (full for short, full in SHORT_NAMES.items() if _plain(short) == _plain(name)), name
    )
    if ":" in name:  # hf-hub:owner/model
        return name
    if not timm.is_model(name):
        hint = suggest(name.partition(".")[0], [*timm.list_models(), *SHORT_NAMES, *FOUNDATIONS])
        raise HistoshiftError(f"timm has no encoder named '{name}'. {hint}")
    try:
        listed = timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        tags = timm.models.get_arch_pretrained_cfgs(name.partition(".")[0])
        raise HistoshiftError(
            f"timm has no weights named '{name}'. {suggest(name, tags)}"
        ) from None
    return f"{listed.architecture}.{listed.tag}" if listed and listed.tag else name


def _plain(name: str) -> str:
    """Let `ViT-B/16` be `vit-b16`, and `ResNet-50` be `resnet50`."""
    return "".join(filter(str.isalnum, name.casefold()))


def load_model(name: str, weights: str | None, size: Pixels | None) -> nn.Module:
    """Return the encoder without its classifier, in evaluation mode."""
    if weights is not None and not Path(weights).is_file():
        raise HistoshiftError(f"The weights file {weights} is missing. Give --weights its path.")
    if weights is not None and ":" in name:  # timm would ignore the file
        raise HistoshiftError(f"With --weights, give --encoder an architecture's name, not {name}.")
    model: nn.Module
    try:
        # safetensors, or torch.load(weights_only=True)
        state, attention = (
            tvt.split(timm.models.load_state_dict(weights)) if weights else (None, {})
        )
        if foundation := FOUNDATIONS.get(name):
            log.warning(f"The licence of {foundation.hub} is {foundation.licence}.")
            model = foundation.load(
                timm.models.load_state_dict_from_hf(foundation.hub) if state is None else state
            )
        else:
            model = timm.create_model(
                name, pretrained=True, num_classes=0, **_options(name, state, size)
            )
        if attention:
            tvt.attach(model).discriminator.load_state_dict(attention)
    except MemoryError:
        raise
    except Exception as error:  # the hub, the unpickler and each architecture have their own kinds
        raise _explain(name, weights, error) from error
    return model.eval().requires_grad_(False)


def preprocessing(name: str, model: nn.Module) -> Preprocessing:
    if one := FOUNDATIONS.get(name):
        return Preprocessing(one.mean, one.std, one.interpolation, (one.resize - SIDE) // 2)
    data = timm.data.resolve_model_data_config(model)
    return Preprocessing(tuple(data["mean"]), tuple(data["std"]))


def _options(name: str, state: dict[str, Tensor] | None, size: Pixels | None) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if _is_plain_transformer(name):
        options |= {"dynamic_img_size": True, "dynamic_img_pad": True}
    elif _fixed_size(name):
        options["img_size"] = size
    if state is not None:
        options["pretrained_cfg_overlay"] = _strict_source(name, state)
    return options


def _strict_source(name: str, state: dict[str, Tensor]) -> dict[str, Any]:
    """Describe a weights file so that timm loads it strictly.

    When timm drops a classifier itself it stops checking the other keys: ResNet-50's weights would
    load into ResNet-152, and leave most of it random. So the classifier is dropped here.
    """
    listed = timm.models.get_pretrained_cfg(name)
    heads = (listed and listed.classifier) or ("head", "fc")
    prefixes = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))
    body = {key: value for key, value in state.items() if not key.startswith(prefixes)}
    if not body:  # timm would take that as a reason to download
        raise RuntimeError("an empty state_dict")
    return {"state_dict": body, "num_classes": 0, "label_offset": 0}


def input_size(name: str, size: Pixels | None) -> Pixels | None:
    """Return `size`; or, where patches were to keep their own and the encoder takes one, that."""
    if name in FOUNDATIONS:
        return Pixels(FOUNDATIONS[name].resize)
    return size or (None if _is_plain_transformer(name) else _fixed_size(name))


def _fixed_size(name: str) -> Pixels | None:
    listed = timm.models.get_pretrained_cfg(name) if timm.is_model(name) else None
    return Pixels(listed.input_size[-1]) if listed and listed.fixed_input_size else None


def _is_plain_transformer(name: str) -> bool:
    return timm.models.is_model_in_modules(name, ["vision_transformer", "deit", "eva"])


def _explain(name: str, weights: str | None, error: Exception) -> HistoshiftError:
    if weights is None:
        cause = str(error).strip().partition("\n")[0][:200]
        hub = FOUNDATIONS[name].hub if name in FOUNDATIONS else name.partition(":")[2]
        access = (
            f" If the model is gated, ask for access at https://huggingface.co/{hub}, and then run "
            "`hf auth login`."
        )
        return HistoshiftError(
            f"The weights of {name} could not be downloaded ({cause}). Get them on a machine that "
            "reaches huggingface.co and give the file with --weights, or choose another --encoder."
            + (access if hub else "")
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
