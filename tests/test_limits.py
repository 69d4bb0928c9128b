"""Past a stated limit, a command refuses with a plain message, within 2 GB of memory."""

import struct
import subprocess
import sys
import zipfile
import zlib

import pytest

from pipeline import HistoshiftError
from pipeline.classes import source_labels
from pipeline.config import load_config
from tests.support import CHECKOUT

# Mapped libraries do not count as data, so this caps what the commands themselves take.
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from click.testing import CliRunner
from pipeline.commands.main import main
for line in sys.argv[1:]:
    result = CliRunner().invoke(main, [*line.split(), "--quiet"], catch_exceptions=False)
    print(result.stderr.strip())
"""


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def test_refusals(tmp_path):
    huge = chunk(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0))
    (tmp_path / "huge.png").write_bytes(
        b"\x89PNG\r\n\x1a\n" + huge + chunk(b"IDAT", zlib.compress(bytes(999)))
    )
    for name, size in {
        "heavy.png": 300 << 20,
        "heavy.csv": 5 << 30,
        "line.csv": 3 << 30,
        "heavy.yaml": 3 << 30,
    }.items():
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
    for name, method in {"bomb.zip": zipfile.ZIP_DEFLATED, "bz2.zip": zipfile.ZIP_BZIP2}.items():
        with zipfile.ZipFile(tmp_path / name, "w", method) as archive:
            archive.writestr("a.png", bytes(1000))
            archive.filelist[0].file_size = 100 << 30 if name == "bomb.zip" else 1000
    (tmp_path / "deep.yaml").write_text("train: " + "[" * 100_000)
    laughs = [f"- &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 8)}]" for n in range(30)]
    (tmp_path / "laughs.yaml").write_text("\n".join(["extends:", *laughs]))
    expected = {
        "extract huge.png -o x.zarr": "4096 x 4096",
        "extract heavy.png -o x.zarr": "256 MiB",
        "info heavy.csv": "over 4 GiB",
        "info line.csv": "a line of over",
        "info bomb.zip": "times its size",
        "info bz2.zip": "another method",
        "convert bomb.npz -o x.zarr": "times its size",
        "extract huge.png -o x.zarr --config heavy.yaml": "over 256 KiB",
        "extract huge.png -o x.zarr --config deep.yaml": "nests over 8",
        "extract huge.png -o x.zarr --config laughs.yaml": "alias",
    }
    (tmp_path / "bomb.npz").write_bytes((tmp_path / "bomb.zip").read_bytes())
    program = f"import sys; sys.path.insert(0, {str(CHECKOUT)!r}){CAPPED}"
    done = subprocess.run(
        [sys.executable, "-c", program, *expected], cwd=tmp_path, capture_output=True, text=True
    )
    assert not done.returncode, done.stderr
    for message, part in zip(done.stdout.splitlines(), expected.values(), strict=True):
        assert part in message


def test_classes():
    names = [str(number) for number in range(1001)]
    assert source_labels(names[1:], {}, "a", str, tiles=False) == names[1:]
    with pytest.raises(HistoshiftError, match="1,001 classes"):
        source_labels(names, {}, "a", str, tiles=False)


def test_a_plain_alias_is_fine(tmp_path):
    (tmp_path / "a.yaml").write_text("encoder: {stages: &both [2, 3]}\nnetwork: {stages: *both}")
    assert load_config(tmp_path / "a.yaml").network.stages == (2, 3)
