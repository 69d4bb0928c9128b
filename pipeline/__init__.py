"""histoshift: adapt an H&E patch classifier to another lab, without that lab's labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.cache.reader import open_cache
    from pipeline.errors import HistoshiftError
    from pipeline.learn.estimator import DomainAdapter
    from pipeline.stages.extract import extract
    from pipeline.stain.normalizer import StainNormalizer

__version__ = "0.1.0"
__all__ = ["DomainAdapter", "HistoshiftError", "StainNormalizer", "extract", "open_cache"]

# Imported on first use, so that `--help` and `open_cache` do not wait for torch.
_HOMES = {
    "DomainAdapter": "learn.estimator",
    "HistoshiftError": "errors",
    "StainNormalizer": "stain.normalizer",
    "extract": "stages.extract",
    "open_cache": "cache.reader",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pipeline' has no attribute '{name}'")
    return getattr(import_module(f"pipeline.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
