"""The files that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds these folders inside the package; a checkout holds them beside it.
_HOME = _PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent
CONFIGS = _HOME / "configs"
DATA = _HOME / "data"
