"""`fetch`: download a public data set, resuming and checking it."""

import hashlib
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import IO, Annotated
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

from pydantic import Field, PositiveInt, TypeAdapter, ValidationError

from pipeline.errors import HistoshiftError, suggest
from pipeline.resources import DATA
from pipeline.runtime import outputs
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.progress import log, progress
from pipeline.spec import Record
from pipeline.yaml_files import read_yaml

TIMEOUT = 60  # seconds of silence
_CHUNK = 1 << 20


class Dataset(Record):
    url: Annotated[str, Field(pattern=r"^https?://.+/\w[\w.-]*(\?.*)?$")]
    bytes: PositiveInt
    md5: str
    about: str = ""
    licence: str
    citation: str

    @property
    def file(self) -> str:
        return urlsplit(self.url).path.rpartition("/")[2]


def read_catalogue(path: PathLike | None = None) -> dict[str, Dataset]:
    try:
        return TypeAdapter(dict[str, Dataset]).validate_python(
            read_yaml(Path(path or DATA / "datasets.yaml"))
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise HistoshiftError(
            f"{path} is not a catalogue: {'.'.join(map(str, first['loc']))}: {first['msg']}."
        ) from None


def fetch(
    name: str, output: PathLike = ".", *, catalogue: PathLike | None = None
) -> tuple[Path, Dataset]:
    """Download the data set `name` into the folder `output`. Return its archive, and its entry."""
    known = {key.casefold(): one for key, one in read_catalogue(catalogue).items()}
    if (key := name.casefold().removesuffix(".zip")) == "crc-tp":
        raise HistoshiftError(
            "CRC-TP has not been public since December 2023. Give your own copy as an INPUT."
        )
    if key not in known:
        raise HistoshiftError(f"The catalogue has no '{name}'. {suggest(key, known)}")
    dataset = known[key]
    archive = Path(output, dataset.file)
    log.info(f"{dataset.file}: {dataset.bytes / 1e9:.2f} GB. Licence: {dataset.licence}.")
    with outputs.sole_writer(archive):
        if archive.exists():
            if not _is_whole(archive, dataset):
                raise HistoshiftError(
                    f"{archive} exists, and its checksum is wrong. Move or remove it, and fetch "
                    "again."
                )
            return archive, dataset
        partial = outputs.beside(archive, "partial")
        with partial.open("ab") as file:
            outputs.require_space(archive, dataset.bytes - file.tell(), dataset.file)
            if file.tell() < dataset.bytes:
                _download(dataset, file)
        if not _is_whole(partial, dataset):
            partial.unlink()
            raise HistoshiftError(
                f"The download from {dataset.url} has the wrong checksum, so it was discarded. Try "
                "again; if that fails too, the file there has changed."
            )
        partial.replace(archive)
    return archive, dataset


def _download(dataset: Dataset, file: IO[bytes]) -> None:
    def stopped(cause: object) -> HistoshiftError:
        return HistoshiftError(
            f"The download from {dataset.url} stopped at {file.tell():,} of {dataset.bytes:,} "
            f"bytes ({cause}). Run the same command again, and it resumes."
        )

    try:
        response = urlopen(
            Request(dataset.url, headers={"Range": f"bytes={file.tell()}-"}), timeout=TIMEOUT
        )
    except (OSError, HTTPException) as error:
        raise stopped(error) from None
    with response:
        if response.status != HTTPStatus.PARTIAL_CONTENT:  # the server sends all of it
            file.seek(file.truncate(0))
        with progress("Downloading", dataset.bytes - file.tell(), "bytes") as advance:
            while left := dataset.bytes - file.tell():
                try:
                    chunk = response.read1(min(left, _CHUNK))
                except (OSError, HTTPException) as error:
                    raise stopped(error) from None
                if not chunk:
                    raise stopped("the server closed the connection")
                advance(file.write(chunk))


def _is_whole(path: Path, dataset: Dataset) -> bool:
    with path.open("rb") as file:
        return (
            hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
            == dataset.md5.lower()
        )
