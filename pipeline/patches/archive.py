"""The files in a zip, listed safely."""

import zipfile
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pipeline.errors import HistoshiftError
from pipeline.patches.patchset import open_zip

MAX_EXPANSION = 200  # of an archive that expands to over a GiB; real patches barely compress
_BOUNDED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile reads the others without limit


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def _name_of(member: zipfile.ZipInfo) -> str:
    """A name that is not marked as UTF-8 is code page 437; but macOS writes UTF-8 unmarked."""
    with suppress(UnicodeError):
        if not member.flag_bits & 0x800:
            return member.filename.encode("cp437").decode()
    return member.filename


def list_zip(path: Path, images: tuple[str, ...]) -> tuple[Path, dict[str, zipfile.ZipInfo]]:
    """Return the folder that wraps the files ending in `images`, and every member below it."""
    try:
        listed = open_zip(path).infolist()
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError):
        raise HistoshiftError(f"{path} is not a whole zip file. Copy or fetch it again.") from None
    total = sum(member.file_size for member in listed)
    if total > max(1 << 30, MAX_EXPANSION * path.stat().st_size):
        raise HistoshiftError(
            f"{path} expands to {total >> 20:,} MiB, over {MAX_EXPANSION} times its size. If you "
            "trust it, unzip it and give the folder."
        )
    members = {}
    for member in listed:
        name = PurePosixPath(_name_of(member).replace("\\", "/").lstrip("/"))
        # ".." counts as clutter too, so no name leads out of the tree.
        if not name.parts or member.is_dir() or any(map(is_clutter, name.parts)):
            continue
        if member.flag_bits & 1 or member.compress_type not in _BOUNDED:
            raise HistoshiftError(
                f"{name} in {path} is encrypted, or compressed by another method than deflate. "
                "Unzip it, and give the folder."
            )
        members[name.as_posix()] = member
    tops = {name.partition("/")[0] for name in members if name.lower().endswith(images)}
    if len(tops) != 1 or (top := tops.pop()) in members:
        return path, members
    prefix = f"{top}/"
    return path / top, {
        name.removeprefix(prefix): member
        for name, member in members.items()
        if name.startswith(prefix)
    }
