import json
import shutil

import pytest

import pipeline
from tests.support import BRIEF, ENCODER, SMALLER, as_options, contents, launch

QUICK = ["--encoder", ENCODER, *as_options(SMALLER)]


def test_the_main_job(cli, labs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("extract", labs[0], "-o", "a.zarr", *QUICK)
    cli("extract", labs[1], "-o", "b.h5", "--like", "a.zarr")
    result = cli("adapt", "--from-cache", "a.zarr", "b.h5", "-o", "run/", *as_options(BRIEF))
    assert "a second" in result.stderr
    assert "run/predictions.csv" in result.stdout
    assert "Verdict: " in result.stdout
    cli("tsne", "run/")
    cli("predict", "run", "b.h5", "-o", "again.csv")
    assert cli("run", *labs, "-o", "both", *QUICK, *as_options(BRIEF), "--quiet").stderr == ""
    files = ("run/predictions.csv", "again.csv", "both/predictions.csv")
    assert len({(tmp_path / name).read_text() for name in files}) == 1

    scores = json.loads(cli("evaluate", "run", "--json").stdout)
    assert f"{scores['accuracy']:.1%}" in cli("evaluate", "run").stdout
    kinds = [
        json.loads(cli("info", path, "--verify", "--json").stdout)["kind"]
        for path in ("b.h5", "run", labs[0])
    ]
    assert kinds == ["cache", "run", "input"]
    assert f"encoder: {ENCODER}" in cli("info", "a.zarr").stdout


@pytest.fixture(scope="module")
def scene(labs, caches, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    for name, source in {"a": labs[0], "b": labs[1], "a.zarr": caches[0], "run": run}.items():
        shutil.copytree(source, folder / name)
    shutil.copy(caches[1], folder / "b.h5")
    shutil.copytree(labs[0] / "stroma", folder / "one/stroma")
    for name in ("empty", "broken", "mine", "stopped.zarr.partial"):
        (folder / name).mkdir()
    for name in ("broken/x.png", "mine/notes.txt", "mine.csv", "mine.h5"):
        (folder / name).write_text("not what its name says")
    pipeline.extract(folder / "one", folder / "one.zarr", like=caches[0])
    pipeline.extract(
        folder / "one/stroma", folder / "flat.zarr", encoder=ENCODER, settings={"encoder.size": 64}
    )
    (shutil.copytree(run, folder / "harmed") / "model.safetensors").write_bytes(b"x")
    return folder


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("extract gone -o x.zarr", "gone does not exist"),
        ("extract empty -o x.zarr", "holds no patches"),
        ("extract broken -o x.zarr", "x.png (it is not an image"),
        ("extract a -o x.npy", "End it in .zarr or .h5"),
        ("extract a -o a/x.zarr", "inside the input"),
        ("extract a -o a.zarr", "--overwrite"),
        ("extract a -o mine.h5 --overwrite", "never replaced"),
        ("extract a -o mine.csv/x.zarr", "mine.csv"),
        ("extract a -o x.zarr --device cuda:99", "no device 'cuda:99'"),
        ("extract a -o x.zarr --set stain.methd=none", "Did you mean 'stain.method'"),
        ("extract b -o x.zarr --like a.zarr --encoder resnet50", "encoder.name is set to"),
        ("normalize a -o mine --overwrite", "never replaced"),
        ("normalize a -o x --backend staintools --scope cohort", "--scope patch"),
        ("run one b -o x", "one class only"),
        ("run one/stroma b -o x", "has no labels"),
        ("run a b -o run", "--overwrite"),
        ("adapt --from-cache one.zarr b.h5 -o x", "one class only"),
        ("adapt --from-cache a.zarr flat.zarr -o x", "size is 96 in the first and 64"),
        ("adapt --from-cache a.zarr stopped.zarr -o x", "unfinished"),
        ("adapt --from-cache a b -o x", "not a histoshift cache"),
        ("adapt --from-cache a.zarr b.h5 -o mine --overwrite", "never replaced"),
        ("adapt --from-cache a.zarr b.h5 -o x --encoder resnet50", "encoder.name is set to"),
        ("adapt --from-cache a.zarr b.h5 -o x --set train.learning_rate=1e30", "diverged"),
        ("adapt --from-cache a.zarr b.h5 -o x --views 2", "has 8 views"),
        ("predict run flat.zarr -o x.csv", "size is 96"),
        ("predict run b.h5 -o mine.csv --overwrite", "never replaced"),
        ("predict harmed b.h5 -o x.csv", "model.safetensors was altered"),
        ("evaluate mine", "not a finished run"),
        ("evaluate run --labels one/stroma", "has no labels"),
        ("tsne run -o mine.png", "mine.csv already exists"),
        ("tsne run -o run/predictions.png", "predictions.csv already exists"),
        ("demo -o mine", "never replaced"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(cli, scene, monkeypatch, line, message):
    monkeypatch.chdir(scene)
    before = contents(scene)
    result = cli(*line.split(), "--quiet", status=1)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert contents(scene) == before


def test_weights_that_cannot_be_downloaded(labs, tmp_path):
    done = launch(
        "cli.py",
        "extract",
        labs[0],
        "-o",
        tmp_path / "a.zarr",
        HF_HUB_OFFLINE="1",
        HF_HUB_CACHE=str(tmp_path),
    )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "resnet152.tv_in1k could not be downloaded" in done.stderr
    assert "--weights" in done.stderr
    assert not list(tmp_path.glob("a.zarr*"))


def test_help_and_info_do_not_import_torch(caches, run):
    for arguments in (
        ["--help"],
        ["extract", "--help"],
        *(["info", one] for one in (*caches, run)),
    ):
        done = launch("-X", "importtime", "cli.py", *arguments)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert (done.returncode, "click" in imported, "torch" in imported) == (0, True, False)


def test_a_usage_error_exits_with_2(cli):
    assert "Missing option" in cli("extract", "x", status=2).stderr
