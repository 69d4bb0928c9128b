"""The package as users install it, outside the checkout. Only its dependencies are borrowed."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from tests.support import CHECKOUT, rows_of

UV = [sys.executable, "-m", "uv", "--quiet"]


def call(*line, **options):
    done = subprocess.run(list(map(str, line)), capture_output=True, text=True, **options)
    assert not done.returncode, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in ("pipeline", "configs", "data"):
        shutil.copytree(
            CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, folder)
    git = "git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        call(*git, *step)
    return folder


def install(what, folder):
    """Return the environment variables of a new environment that has `what` installed."""
    call(*UV, "venv", "--python", sys.executable, folder)
    call(
        *UV,
        "pip",
        "install",
        "--no-deps",
        "--compile-bytecode",
        "--python",
        folder / "bin/python",
        what,
    )
    # A path in a .pth file is not searched for others, so the checkout's own hook stays out.
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    return os.environ | {
        "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": "",
    }


def test_the_wheel_is_whole_and_runs_the_tutorial(repository, tmp_path):
    call(*UV, "build", "--wheel", "--out-dir", tmp_path, repository)
    [wheel] = tmp_path.glob("*.whl")
    shipped = {"pipeline": "", "configs": "pipeline/", "data": "pipeline/"}
    expected = {
        prefix + name
        for folder, prefix in shipped.items()
        for name in call("git", "-C", repository, "ls-files", folder).split()
    }
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("pipeline/")
    } == expected

    steps = re.findall(r"```sh\n(.*?)```", (CHECKOUT / "docs/tutorial.md").read_text(), re.DOTALL)
    (work := tmp_path / "work").mkdir()
    where = "python -c 'import pipeline; print(pipeline.__file__)'"
    printed = call(
        "bash", "-ec", "".join(steps) + where, cwd=work, env=install(wheel, tmp_path / "env")
    )
    assert str(tmp_path / "env") in printed
    assert "<h1>Verdict" in (work / "run/report.html").read_text()
    assert [row["prediction"] for row in rows_of(work / "more.csv")].count("tumour") > 6


def test_from_a_git_url(repository, labs, tmp_path):
    environment = install(f"git+{repository.as_uri()}", tmp_path / "env")
    options = "--encoder", "resnet18.a1_in1k", "--views", 1, "--epochs", 1
    assert "Verdict" in call(
        "histoshift", "run", *labs, "-o", "run", *options, cwd=tmp_path, env=environment
    )
