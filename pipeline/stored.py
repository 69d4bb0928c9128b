"""The JSON that heads everything we store. It names its format and version, and is checksummed."""

import hashlib
import json
import zlib
from typing import ClassVar, Self

from pipeline.errors import HistoshiftError
from pipeline.spec import Record

DIGEST_BYTES = 16


class NewerFormatError(HistoshiftError):
    """What a later release wrote. It is not damaged, so nothing may wipe it unasked."""


class Stored(Record):
    """A change to a subclass's fields needs a new VERSION, and older ones must still load."""

    FORMAT: ClassVar[str]
    VERSION: ClassVar[int]

    def dumps(self, indent: int | None = None) -> str:
        data = {"format": self.FORMAT, "version": self.VERSION, **self.model_dump(mode="json")}
        return json.dumps({**data, "crc32": crc32(data)}, indent=indent)

    @classmethod
    def loads(cls, text: str | bytes, name: object) -> Self:
        try:
            data = json.loads(text)
            if data["format"] != cls.FORMAT:
                raise HistoshiftError(
                    f"{name} is a {data['format']}, where a {cls.FORMAT} is needed."
                )
            if data["version"] > cls.VERSION:
                raise NewerFormatError(
                    f"{name} has format version {data['version']}, and this release reads up to "
                    f"{cls.VERSION}. Upgrade histoshift."
                )
            if data.pop("crc32") != crc32(data):
                raise damaged(name, "its header was altered")
            del data["format"], data["version"]
            return cls.model_validate(data)
        except HistoshiftError:
            raise
        except (ValueError, KeyError, TypeError, RecursionError):
            raise damaged(name, "its header cannot be read") from None


def damaged(name: object, how: str) -> HistoshiftError:
    return HistoshiftError(
        f"{name} is damaged: {how}. Copy it again, or remove it and repeat the command that made "
        "it."
    )


def crc32(data: object) -> int:
    return zlib.crc32(json.dumps(data, sort_keys=True).encode())


def digest_of(data: bytes) -> bytes:
    """Return what identifies an image."""
    return hashlib.sha256(data).digest()[:DIGEST_BYTES]
