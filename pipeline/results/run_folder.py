"""A run folder. It counts as finished once run.json is there, which is written last."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import safetensors.numpy

from pipeline.errors import HistoshiftError
from pipeline.results.predictions import Predictions
from pipeline.results.trust import TrustReport
from pipeline.runtime import outputs
from pipeline.runtime.outputs import PathLike
from pipeline.slides import records
from pipeline.slides.records import Slide, Tile
from pipeline.spec import FeatureSpec, Record, Stage, StainFit
from pipeline.stored import Stored, damaged
from pipeline.tables import read_table

RECORD = "run.json"
CONFIG = "config.yaml"
MODEL = "model.safetensors"
ENCODER = "encoder.safetensors"
EMBEDDINGS = "embeddings.safetensors"
HISTORY = "history.csv"
PREDICTIONS = "predictions.csv"
SOURCE_ONLY = "source-only.csv"
AUDIT = "audit.csv"
TSNE, TSNE_EPOCHS = "tsne.png", "tsne-epochs.png"
REPORT = "report.html"
SLIDES = "slides"
CACHES = "caches"
TRAINING = ".training"  # what end-to-end training keeps while it runs
LISTING_COLUMNS = ("path", "label", "group", "digest", "mpp")
_DRAFT = ".draft"
_OF_THE_OLD_RUN = (ENCODER, TSNE, "tsne.csv", TSNE_EPOCHS, "tsne-epochs.csv", REPORT, SLIDES)

type Domain = Literal["source", "target"]
DOMAINS: tuple[Domain, Domain] = ("source", "target")


class Cohort(Record):
    """What a run keeps of one domain's cache."""

    cache: str
    input: str
    root: str  # where the patches' paths started from
    rows: int
    stains: dict[str, StainFit | None]
    slides: dict[str, Slide]
    precision: str


class RunRecord(Stored):
    FORMAT = "histoshift run"
    VERSION = 1

    classes: list[str]
    class_map: dict[str, str | None]
    spec: FeatureSpec
    tile: Tile
    stages: tuple[Stage, ...]  # those that the model reads
    weights: str | None  # the encoder's file; a fine-tuned one is in the run
    fine_tuned: bool
    source: Cohort
    target: Cohort
    selection: str  # the rule that chose the checkpoint
    seed: int
    trust: TrustReport
    config: dict[str, Any]  # for the reader's eyes: nothing that opens a run depends on it
    versions: dict[str, str]
    sha256: dict[str, str] = {}  # of each file that is not derived from the others

    def cohort(self, domain: Domain) -> Cohort:
        return self.source if domain == "source" else self.target


@dataclass(frozen=True)
class Listing:
    """A domain's rows, as its cache held them."""

    paths: list[str]
    labels: list[str]
    groups: list[str]
    digests: list[str]
    mpp: list[float | None]
    xy: np.ndarray | None

    @cached_property
    def keys(self) -> list[str]:
        return list(records.keys(self.paths, self.xy))


@dataclass(frozen=True)
class Run:
    path: Path
    record: RunRecord

    @classmethod
    def open(cls, path: PathLike) -> Self:
        path = Path(path)
        if not (path / RECORD).is_file():
            state = "is not a finished run" if path.exists() else "does not exist"
            raise HistoshiftError(f"{path} {state}. Give the folder that `adapt` or `run` wrote.")
        return cls(path, RunRecord.loads((path / RECORD).read_bytes(), path / RECORD))

    @property
    def weights(self) -> str | None:
        return str(self.file(ENCODER)) if self.record.fine_tuned else self.record.weights

    def file(self, name: str) -> Path:
        """Return the path of one of the run's files, once it has passed its checksum."""
        path = self.path / name
        if path.name != name or not path.is_file():
            raise damaged(self.path, f"{name} is missing")
        if _sha256(path) != self.record.sha256.get(name):
            raise damaged(self.path, f"{name} was altered")
        return path

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        return safetensors.numpy.load(self.file(name).read_bytes())

    def predictions(self, name: str = PREDICTIONS) -> Predictions:
        return Predictions.read(self.file(name), self.record.classes, self.record.target.slides)

    def listing(self, domain: Domain) -> Listing:
        path, axes = (
            self.file(listing_name(domain)),
            records.axes(self.record.cohort(domain).slides),
        )
        with path.open("rb") as file:
            rows = (row.values() for _, row in read_table(file, path, (*LISTING_COLUMNS, *axes)))
            paths, labels, groups, digests, mpp, *xy = map(list, zip(*rows, strict=True))
        corners = np.array(xy, "T").T.astype(np.int64) if xy else None
        return Listing(
            paths, labels, groups, digests, [float(one) if one else None for one in mpp], corners
        )

    def history(self) -> list[dict[str, float]]:
        path = self.file(HISTORY)
        names = path.read_text().partition("\n")[0].split(",")
        with path.open("rb") as file:
            return [
                {name: float(cell) for name, cell in row.items()}
                for _, row in read_table(file, path, names)
            ]

    def verify(self) -> None:
        for name in self.record.sha256:
            self.file(name)


def listing_name(domain: Domain) -> str:
    return f"{domain}-patches.csv"


def is_stopped(path: Path) -> bool:
    """Tell whether `path` is what a command left before it had finished a run."""
    if not path.is_dir() or (path / RECORD).exists():
        return False
    return (path / _DRAFT).is_dir() or set(os.listdir(path)) in (
        {CACHES},
        {TRAINING},
        {CACHES, TRAINING},
    )


@contextmanager
def claim(output: Path, overwrite: bool) -> Iterator[None]:
    """Become the one writer of a run folder. One that a stopped command left is taken up."""
    with outputs.sole_writer(output):
        if not is_stopped(output):
            outputs.refuse_existing(output, overwrite, lambda path: (path / RECORD).is_file())
        try:
            yield
        except HistoshiftError:
            for empty in (output / CACHES, output / TRAINING, output):
                with suppress(OSError):
                    empty.rmdir()
            raise


def reopen(output: Path) -> None:
    """Make a finished run count as a stopped one."""
    (output / _DRAFT).mkdir(exist_ok=True)
    (output / RECORD).unlink()


@contextmanager
def writing(output: Path) -> Iterator[Path]:
    """Give a folder to write and `seal` a run in. Its files replace their like in `output`."""
    draft = output / _DRAFT
    draft.mkdir(parents=True, exist_ok=True)
    for leftover in draft.iterdir():
        outputs.remove(leftover)
    yield draft
    for stale in (RECORD, *_OF_THE_OLD_RUN):
        outputs.remove(output / stale)
    for file in sorted(draft.iterdir(), key=lambda file: file.name == RECORD):
        file.replace(output / file.name)
    draft.rmdir()


def seal(folder: Path, record: RunRecord) -> Run:
    """Write the record, with a hash of every file so far."""
    hashes = {file.name: _sha256(file) for file in sorted(folder.iterdir())}
    (folder / RECORD).write_text(record.model_copy(update={"sha256": hashes}).dumps(indent=2))
    return Run.open(folder)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
