"""What `normalize` leaves behind, so that nothing is normalised twice."""

from typing import Annotated

from pydantic import Field

from pipeline.patches.decode import Patch, first_readable
from pipeline.patches.patchset import PatchSet
from pipeline.spec import StainFit, StainSpec
from pipeline.stored import Stored

type _Sum = Annotated[int, Field(ge=0, lt=1 << 63)]


class StainRecord(Stored):
    """The file at the top of the output. It also serves as a stain reference."""

    FORMAT = "histoshift stain record"
    VERSION = 1

    spec: StainSpec
    backend: str
    stains: dict[str, StainFit | None]
    patches: int
    bare: int
    unreadable: list[str]


class StainTag(Stored):
    """The text inside each PNG. It goes wherever the image is copied, listed or zipped."""

    FORMAT = "histoshift stain tag"
    VERSION = 2

    spec: StainSpec
    fit: StainFit | None  # of the patch's group or cohort
    bare: bool
    seed: tuple[_Sum, _Sum, _Sum] | None = None  # of the original's views; version 1 has none


def read_tag(patches: PatchSet, patch: Patch) -> StainTag | None:
    return StainTag.loads(patch.stain_tag, patches.describe(patch.row)) if patch.stain_tag else None


def earlier_spec(patches: PatchSet) -> StainSpec | None:
    """Return how `normalize` treated this input, if its first readable patch came from there."""
    tag = read_tag(patches, first_readable(patches))
    return tag.spec if tag else None
