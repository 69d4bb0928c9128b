"""Writing outputs so that nothing is overwritten unasked, and nothing half done looks whole."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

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


def begins_with(path: Path, start: str) -> bool:
    """Tell whether `path` is a file with this text first, whichever way its lines end."""
    if not path.is_file():
        return False
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(len(start)) == start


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


def require_space(path: Path, size: int, what: str) -> None:
    """Refuse before the work, if the disk that will hold `path` has not `size` bytes free."""
    whole = Path(os.path.abspath(path))
    folder = next(one for one in (whole, *whole.parents) if one.is_dir())
    if (free := shutil.disk_usage(folder).free) < size:
        raise HistoshiftError(
            f"The disk of {folder} has {free / 1e9:,.2f} GB free, and {what} needs "
            f"{size / 1e9:,.2f} GB. Make room, or choose another output."
        )


@contextmanager
def sole_writer(output: Path, *, wait: bool = False, name: str = "lock") -> Iterator[None]:
    """Hold the lock on `output`. The system releases it if the process dies."""
    from filelock import FileLock, Timeout  # slow to import, and readers need none

    path = beside(output, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, blocking=wait)
    try:
        lock.acquire()
    except Timeout:
        raise HistoshiftError(
            f"Another process is writing {output}. Wait for it, or choose another output."
        ) from None
    try:
        yield
    finally:
        if not wait or output.exists():  # those who wait must all lock the same file
            path.unlink(missing_ok=True)
        lock.release()


def is_locked(path: Path) -> bool:
    """Tell whether a live process holds the lock file `path`."""
    try:
        with sole_writer(path.with_suffix(""), name=path.suffix[1:]):
            return False
    except HistoshiftError:
        return True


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
        remove(replaced)  # a command may have been killed between the two renames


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
