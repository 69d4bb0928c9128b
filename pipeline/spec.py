"""The FeatureSpec: everything that decides a feature's value. Caches and models carry one."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from pipeline.errors import HistoshiftError
from pipeline.units import MicronsPerPixel, Pixels

type StainMethod = Literal["vahadane", "macenko", "reinhard", "none"]
type StainScope = Literal["patch", "group", "cohort"]
type Stage = Annotated[int, Field(ge=1, le=4)]
# Vahadane and Macenko: the RGB densities of haematoxylin and of eosin, then each one's 99th
# percentile. Reinhard: the means of L, a and b, then their deviations.
type StainFit = tuple[FiniteFloat, ...]
FIT_LENGTHS = {"vahadane": 8, "macenko": 8, "reinhard": 6, "none": 0}


COHORT = ""  # the key of the stains that a whole cohort shares
UNKNOWN = "unknown"  # the encoder of another tool's features, where they do not name it


def fit_key(scope: StainScope, group: str, slide: str | None = None) -> str:
    """Name the shared fit of the stains that a row takes. A slide always has its own."""
    return slide or (group if scope == "group" else COHORT)


class Record(BaseModel):
    """Data that we store or read: frozen, and with no unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class StainSpec(Record):
    method: StainMethod
    scope: StainScope
    reference: StainFit

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if len(self.reference) != FIT_LENGTHS[self.method]:
            raise ValueError(f"a {self.method} reference has {FIT_LENGTHS[self.method]} numbers")
        return self


class FeatureSpec(Record):
    encoder: str
    weights_sha256: str
    stages: tuple[Stage, ...]
    size: Annotated[Pixels, Field(ge=32, le=2048)] | None  # of the input; None: each patch's own
    mpp: MicronsPerPixel | None  # at the encoder's input; None if the input stated no scale
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    stain: StainSpec

    @property
    def is_foreign(self) -> bool:
        """Tell whether another tool made the features, so that we cannot make more."""
        return not self.weights_sha256

    def zoom(self, mpp: float | None) -> float | None:
        """Return the factor that brings a patch to our scale, if both are stated."""
        return mpp / self.mpp if mpp and self.mpp else None

    def among(self, stages: tuple[Stage, ...]) -> tuple[Stage, ...]:
        """Return those of `stages` that were pooled. Not every encoder has all four."""
        return tuple(stage for stage in self.stages if stage in stages) or self.stages

    def require_same(self, other: Self, names: tuple[object, object], way_out: str) -> None:
        """Refuse `other` if its features are not comparable with ours."""
        unstated = {"mpp"} if None in (self.mpp, other.mpp) else set()
        if self.is_foreign and other.is_foreign and UNKNOWN in (self.encoder, other.encoder):
            unstated.add("encoder")
        if found := difference(self, other, exclude=unstated):
            field, ours, theirs = found
            raise HistoshiftError(
                f"{names[0]} and {names[1]} have different feature specs: "
                f"{field} is {ours} in the first and {theirs} in the second. {way_out}"
            )


def difference(
    first: Record, second: Record, exclude: set[str] | None = None
) -> tuple[str, Any, Any] | None:
    """Return the first field that differs, as a dotted name, with both its values."""
    for name, ours in first:
        theirs = getattr(second, name)
        if ours == theirs or name in (exclude or ()):
            continue
        if isinstance(ours, Record) and (inner := difference(ours, theirs)):
            return f"{name}.{inner[0]}", inner[1], inner[2]
        return name, ours, theirs
    return None
