import shutil
from statistics import mean, stdev

import pytest

from pipeline.stages.evaluate import evaluate
from pipeline.stages.study import methods_of
from tests.support import ENCODER, as_options, contents, rows_of, save, tissue

QUICK = as_options(
    {
        "encoder.name": ENCODER,
        "encoder.size": 48,
        "train.epochs": 1,
        "train.batch_size": 8,
        "train.max_epoch_steps": 4,
        "network.discriminator": 16,
    }
)


def test_both_directions_resuming_and_the_tables(cli, labs, tmp_path):
    target, output = shutil.copytree(labs[1], tmp_path / "b|b"), tmp_path / "out"
    command = "compare", labs[0], target, "-o", output, "--methods", "source-only,dann", *QUICK
    first = cli(*command, "--seeds", "1")
    assert first.stderr.count("Encoding") == 2
    done = contents(output / "runs")
    cli(*command, "--seeds", "2", "--both-directions")
    assert done.items() <= contents(output / "runs").items()

    trials, summary = rows_of(output / "trials.csv"), rows_of(output / "summary.csv")
    assert [(row["direction"], row["method"], row["encoder_frozen"]) for row in summary] == [
        (way, method, "yes")
        for way in ("a to b|b", "b|b to a")
        for method in ("source-only", "dann")
    ]
    accuracies = [100 * evaluate(output / row["run"]).accuracy for row in trials[2:4]]
    assert [float(summary[1][f"accuracy_{part}"]) for part in ("mean", "sd")] == pytest.approx(
        [mean(accuracies), stdev(accuracies)], abs=1e-3
    )
    assert (
        f"| a to b\\|b | dann | {ENCODER} | yes | 2 | {mean(accuracies):.1f} ± "
        in (output / "summary.md").read_text()
    )
    assert len(list(output.glob("convergence-*"))) == 6

    assert "other images or settings" in cli(*command, "--epochs", "2", status=1).stderr
    save(target / "glands/0000.png", tissue(1, seed=9)[0])
    assert "other images or settings" in cli(*command, status=1).stderr
    cli(*command, "--seeds", "1", "--overwrite")
    assert not done.items() <= contents(output / "runs").items()


def test_end_to_end_rows_say_so(cli, labs, tmp_path):
    cli(
        "compare",
        *labs,
        "-o",
        tmp_path / "out",
        "--methods",
        "cdan",
        "--seeds",
        "1",
        "--end-to-end",
        *QUICK,
    )
    [row] = rows_of(tmp_path / "out/trials.csv")
    assert (
        row["encoder_frozen"] == "no"
        and (tmp_path / "out" / row["run"] / "encoder.safetensors").is_file()
    )


def test_the_ablations():
    methods = methods_of(["paper"], [], None, ablations=True, backbones=True, end_to_end=False)
    weights = {one.name: one.config.losses.weights for one in methods}
    assert weights["mcc alone"] == {"ce": 1, "mcc": 1.4}
    assert weights["paper without mmd"] == {
        "ce": 1,
        "cdan": 1,
        "im": 0.05,
        "mcc": 1.4,
        "plmmd": 0.54,
    }
    assert (len(methods), len({one.config.encoder.name for one in methods})) == (1 + 10 + 4, 5)


def test_refusals_come_first(cli, labs, caches, tmp_path):
    output = tmp_path / "out"
    for arguments, message in [
        ((labs[0], labs[1] / "glands", *QUICK), "needs labels"),
        ((*caches, "--methods", "dann,tvt"), "needs the images"),
        ((*labs, "--methods", "dann,tvt", *QUICK), "needs a ViT"),
        ((*caches, "--encoders", "resnet50"), "Leave out that setting"),
        ((*labs, "--methods", "dan"), "Did you mean 'dann'"),
    ]:
        assert message in cli("compare", *arguments, "-o", output, status=1).stderr
    assert not output.exists()
