import os
import shutil
import socket
import subprocess
import sys
from collections import namedtuple

import numpy as np
import pytest
import timm
from safetensors.numpy import load_file

from pipeline import HistoshiftError, open_cache
from pipeline.learn import step
from pipeline.stages import forecast
from pipeline.stages.evaluate import evaluate
from pipeline.stages.fine_tune import fine_tune
from pipeline.stages.predict import predict
from pipeline.stages.tsne import tsne
from pipeline.stain import methods
from tests.support import CHECKOUT, ENCODER, VIT, as_options, probabilities

TINY = {
    "encoder.name": ENCODER,
    "encoder.size": 48,
    "train.epochs": 2,
    "train.batch_size": 16,
    "network.discriminator": 32,
}


def tune(labs, output, config="paper", changes=None, **options):
    return fine_tune(
        *labs, output, config=config, settings=TINY | (changes or {}), report=False, **options
    )[0].path


@pytest.fixture(scope="module")
def tuned(labs, tmp_path_factory):
    return tune(labs, tmp_path_factory.mktemp("tuned") / "run")


def test_the_encoder_trains_at_its_own_rate_and_the_run_is_like_any_other(tuned, labs, tmp_path):
    before = timm.create_model(ENCODER, pretrained=True).state_dict()["conv1.weight"].numpy()
    moved = np.abs(load_file(tuned / "encoder.safetensors")["conv1.weight"] - before).max()
    assert 1e-5 < moved < 6.5e-5  # six steps of AdamW at 1e-5
    assert not (tuned / ".training").exists()
    moved_run = shutil.copytree(tuned, tmp_path / "moved")
    predict(moved_run, labs[1], tmp_path / "p.csv")
    np.testing.assert_allclose(
        probabilities(tmp_path / "p.csv"), probabilities(tuned / "predictions.csv"), atol=1e-4
    )
    assert evaluate(moved_run).scored == 32
    assert tsne(moved_run, epochs=[0, 2])[0].is_file()
    with pytest.raises(HistoshiftError, match="weights_sha256"):
        predict(tuned, tuned / "caches/target.zarr", tmp_path / "frozen.csv")


def test_it_resumes_where_it_stopped_and_normalises_each_patch_once(
    tuned, labs, tmp_path, monkeypatch, caplog
):
    update, steps, sample, normalised = step.Step.update, [], methods.sample_tissue, []

    def counted(self, batch, done):
        steps.append(done)
        if steps == [0, 1, 2, 3, 4]:
            raise KeyboardInterrupt
        return update(self, batch, done)

    monkeypatch.setattr(step.Step, "update", counted)
    with pytest.raises(KeyboardInterrupt):
        tune(labs, tmp_path / "run")
    monkeypatch.setattr(
        methods, "sample_tissue", lambda rgb: normalised.append(len(rgb)) or sample(rgb)
    )
    tune(labs, tmp_path / "run")
    assert steps == [0, 1, 2, 3, 4, 3, 4, 5]
    assert sum(normalised) == 48 + 32
    assert "will take about" in caplog.text
    for name in ("encoder.safetensors", "embeddings.safetensors", "history.csv", "predictions.csv"):
        assert (tmp_path / "run" / name).read_bytes() == (tuned / name).read_bytes()


def test_target_labels_never_reach_it(tuned, labs, tmp_path):
    (tmp_path / "flat").mkdir()
    for at, file in enumerate(sorted(labs[1].rglob("*.png"))):
        shutil.copy(file, tmp_path / f"flat/{99 - at}.png")
    flat = tune((labs[0], tmp_path / "flat"), tmp_path / "run")
    assert (flat / "encoder.safetensors").read_bytes() == (
        tuned / "encoder.safetensors"
    ).read_bytes()


def test_init_takes_the_runs_head_spec_and_config(run, labs, tmp_path):
    still = {"train.learning_rate": 1e-9, "fine_tune.learning_rate": 1e-9}
    still |= {"train.epochs": 1, "train.max_epoch_steps": 2, "train.batch_size": 8}
    done = fine_tune(*labs, tmp_path / "run", init=run, settings=still, report=False)[0]
    assert done.record.spec.size == 96 and done.record.config["losses"]["distil"]
    theirs, ours = (
        load_file(one / "model.safetensors")["head.classifier.weight"] for one in (run, done.path)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
    np.testing.assert_allclose(
        probabilities(done.path / "source-only.csv"),
        probabilities(run / "source-only.csv"),
        atol=1e-5,
    )


def test_default_stays_safe_when_the_target_has_one_class(labs, tmp_path):
    shutil.copytree(labs[1] / "tumour", tmp_path / "one/tumour")
    run = tune(
        (labs[0], tmp_path / "one"),
        tmp_path / "run",
        "default",
        {"encoder.size": 96, "views.count": 3, "train.epochs": 1},
    )
    assert (
        evaluate(run).accuracy
        >= np.mean(probabilities(run / "source-only.csv").argmax(1) == 3)
        > 0.5
    )


def test_tvt_is_saved_with_its_patch_discriminator(labs, tmp_path):
    run = tune(
        labs, tmp_path / "run", "tvt", {"encoder.name": VIT, "encoder.size": 42, "train.epochs": 1}
    )
    assert "blocks.11.attn.discriminator.0.weight" in load_file(run / "encoder.safetensors")
    predict(run, labs[1], tmp_path / "p.csv")
    np.testing.assert_allclose(
        probabilities(tmp_path / "p.csv"), probabilities(run / "predictions.csv"), atol=1e-4
    )
    # The last snapshot came from the network as it trained, before it was saved and loaded.
    saved = load_file(run / "embeddings.safetensors")
    np.testing.assert_allclose(
        saved["epoch1"],
        open_cache(run / "caches/target-tuned.zarr").features[saved["epoch_rows"]],
        atol=0.3,
    )


def test_two_processes_train_what_one_does(labs, tmp_path):
    exact = TINY | {
        "losses.cdan": 0,
        "fine_tune.freeze_batch_norm": True,
        "train.optimiser": "sgd",
        "train.epochs": 1,
        "fine_tune.learning_rate": 0.001,
        "encoder.precision": "fp32",
    }
    alone = tune(labs, tmp_path / "alone", changes=exact)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    command = [
        "adapt",
        "--end-to-end",
        *labs,
        "-o",
        tmp_path / "pair",
        "--config",
        "paper",
        "--device",
        "cpu",
        *as_options(exact),
    ]
    done = subprocess.run(
        [*torchrun, CHECKOUT / "cli.py", *command],
        capture_output=True,
        text=True,
        timeout=600,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
    )
    assert done.returncode == 0 and done.stdout.count("Verdict") == 1, done.stderr
    one, two = (
        load_file(run / "encoder.safetensors")["conv1.weight"] for run in (alone, tmp_path / "pair")
    )
    start = timm.create_model(ENCODER, pretrained=True).state_dict()["conv1.weight"].numpy()
    assert np.linalg.norm(one - two) < 0.02 * np.linalg.norm(one - start)


def test_refusals_come_before_the_work(cli, labs, caches, run, tmp_path, monkeypatch):
    output = tmp_path / "run"
    fewer = shutil.copytree(labs[0], tmp_path / "fewer", ignore=shutil.ignore_patterns("stroma"))

    def refused(*arguments):
        message = cli("adapt", *arguments, "-o", output, status=1).stderr
        assert not output.exists()
        return message

    tiny = "--end-to-end", *labs, *as_options(TINY)
    assert "cannot run on cached features" in refused(*caches, "--config", "tvt")
    assert "needs a ViT" in refused(*tiny, "--config", "tvt")
    assert "needs the images" in refused("--end-to-end", *caches)
    assert "has the classes glands, lymphocytes, stroma" in refused(
        "--end-to-end", fewer, labs[1], "--init", run
    )
    assert "0 bridges" in refused("--end-to-end", *labs, "--init", run, "--config", "gvb-gd")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("usage", "free")(1000))
    assert "GB free, and end-to-end training needs" in refused(*tiny)
    monkeypatch.setattr(forecast, "free_memory", lambda _: 1000)
    assert "Lower train.batch_size" in refused(*tiny)
