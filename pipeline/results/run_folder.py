"""A run folder. It counts as finished once run.json is there, which is written last."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy

from pipeline.errors import HistoshiftError
from pipeline.results.predictions import Predictions
from pipeline.results.trust import TrustReport
from pipeline.runtime import outputs
from pipeline.runtime.outputs import PathLike
from pipeline.spec import FeatureSpec, Stage, StainFit
from pipeline.stored import Stored, damaged
from pipeline.tables import read_table

RECORD = "run.json"
CONFIG = "config.yaml"
MODEL = "model.safetensors"
EMBEDDINGS = "embeddings.safetensors"
HISTORY = "history.csv"
PREDICTIONS = "predictions.csv"
SOURCE_ONLY = "source-only.csv"
AUDIT = "audit.csv"
TSNE = "tsne.png"
CACHES = "caches"
DOMAINS = ("source", "target")
LISTING_COLUMNS = ("path", "label", "group", "digest")
_DRAFT = ".draft"


class RunRecord(Stored):
    FORMAT = "histoshift run"
    VERSION = 1

    classes: list[str]
    class_map: dict[str, str]
    spec: FeatureSpec
    stages: tuple[Stage, ...]  # those that the model reads
    stains: dict[str, StainFit | None]  # the target's
    weights: str | None
    caches: dict[str, str]  # by domain, as the next three are
    inputs: dict[str, str]
    roots: dict[str, str]  # where the patches' paths started from
    rows: dict[str, int]
    selection: str  # the rule that chose the checkpoint
    seed: int
    trust: TrustReport
    config: dict[str, Any]  # for the reader's eyes: nothing that opens a run depends on it
    versions: dict[str, str]
    sha256: dict[str, str] = {}  # of the binary files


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

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        data = self._file(name).read_bytes()
        if hashlib.sha256(data).hexdigest() != self.record.sha256.get(name):
            raise damaged(self.path, f"{name} was altered")
        return safetensors.numpy.load(data)

    def predictions(self, name: str = PREDICTIONS) -> Predictions:
        predictions = Predictions.read(self._file(name), self.record.classes)
        self._check_rows(name, len(predictions.paths), "target")
        return predictions

    def listing(self, domain: str) -> dict[str, list[str]]:
        """Return the paths, labels, groups and digests of a domain, as its cache held them."""
        path = self._file(listing_name(domain))
        with path.open("rb") as file:
            rows = [row for _, row in read_table(file, path, LISTING_COLUMNS)]
        self._check_rows(path.name, len(rows), domain)
        return {column: [row[column] for row in rows] for column in LISTING_COLUMNS}

    def verify(self) -> None:
        for name in (MODEL, EMBEDDINGS):
            self.arrays(name)
        for domain in DOMAINS:
            self.listing(domain)
        for name in (PREDICTIONS, SOURCE_ONLY):
            self.predictions(name)

    def _check_rows(self, name: str, found: int, domain: str) -> None:
        if found != (rows := self.record.rows[domain]):
            raise damaged(self.path, f"{name} has {found} rows, not {rows}")

    def _file(self, name: str) -> Path:
        if not (self.path / name).is_file():
            raise damaged(self.path, f"{name} is missing")
        return self.path / name


def listing_name(domain: str) -> str:
    return f"{domain}-patches.csv"


@contextmanager
def claim(output: Path, overwrite: bool) -> Iterator[None]:
    """Become the one writer of a run folder. One that a stopped command left is taken up."""
    with outputs.sole_writer(output):
        stopped = output.is_dir() and not (output / RECORD).exists() and (output / _DRAFT).is_dir()
        only_caches = output.is_dir() and [one.name for one in output.iterdir()] == [CACHES]
        if not stopped and not only_caches:
            outputs.refuse_existing(output, overwrite, lambda path: (path / RECORD).is_file())
        yield


@contextmanager
def writing(output: Path, record: RunRecord) -> Iterator[Path]:
    """Give a folder to write a run's files in. They replace those in `output`; others stay."""
    draft = output / _DRAFT
    draft.mkdir(parents=True, exist_ok=True)
    for leftover in draft.iterdir():
        outputs.remove(leftover)
    yield draft
    hashes = {
        file.name: hashlib.sha256(file.read_bytes()).hexdigest()
        for file in draft.glob("*.safetensors")
    }
    (draft / RECORD).write_text(record.model_copy(update={"sha256": hashes}).dumps(indent=2))
    if (output / RECORD).exists():  # the figure is of the run that goes
        for stale in (output / TSNE, (output / TSNE).with_suffix(".csv"), output / RECORD):
            stale.unlink(missing_ok=True)
    for file in sorted(draft.iterdir(), key=lambda file: file.name == RECORD):
        file.replace(output / file.name)
    draft.rmdir()
