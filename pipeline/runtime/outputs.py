"""Writing outputs so that nothing is overwritten unasked, and nothing half done looks whole."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.errors import HistoshiftError

type PathLike = str | os.PathLike[str]


def beside(output: Path, suffix: str) -> Path:
    """Return the path of a working file that belongs to `output`."""
    whole = Path(os.path.abspath(output))
    return whole.with_name(f"{whole.name}.{suffix}")


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def is_vacant(path: Path) -> bool:
    return not any(path.iterdir()) if path.is_dir() else not os.path.lexists(path)


def refuse_overlap(output: Path, *inputs: Path) -> None:
    """Refuse an output that lies inside an input, or that would replace one."""
    for source in inputs:
        if output.resolve().is_relative_to(source.resolve()):
            raise HistoshiftError(
                f"The output {output} is inside the input {source}. Give -o a path outside it."
            )
        if source.resolve().is_relative_to(output.resolve()):
            raise HistoshiftError(f"The output {output} holds the input {source}. Choose another.")


def refuse_existing(output: Path, overwrite: bool, is_ours: Callable[[Path], bool]) -> None:
    """Refuse an output that exists, unless asked to replace it and it is of the kind we write."""
    if is_vacant(output):
        return
    if not is_ours(output):
        raise HistoshiftError(
            f"{output} already exists, and is not an output of this command, so it is never "
            "replaced. Choose another output, or remove it yourself."
        )
    if not overwrite:
        raise HistoshiftError(
            f"{output} already exists. Choose another output, or add --overwrite to replace it."
        )


@contextmanager
def sole_writer(output: Path) -> Iterator[None]:
    """Hold the lock on `output`. The system releases it if the process dies."""
    path = beside(output, "lock")
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise HistoshiftError(
            f"Another process is writing {output}. Wait for it, or choose another output."
        ) from None
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        lock.release()


def publish(finished: Path, output: Path) -> None:
    """Rename `finished` to `output`. What was there goes only once the new one is in place."""
    replaced = beside(output, "replaced")
    if output.is_dir():
        remove(replaced)
        output.rename(replaced)
        finished.rename(output)
        remove(replaced)
    else:
        finished.replace(output)


@contextmanager
def whole_or_nothing(output: Path, suffix: str = "draft") -> Iterator[Path]:
    """Give a path to write a file or folder at; it becomes `output` if the block succeeds."""
    draft = beside(output, suffix)
    draft.parent.mkdir(parents=True, exist_ok=True)
    remove(draft)
    try:
        yield draft
        publish(draft, output)
    finally:
        remove(draft)
