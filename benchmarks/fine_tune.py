"""An end-to-end step of `paper`, beside a float32 eager step of the same model and losses."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
import torch
from torch import nn

from benchmarks import bench
from pipeline.config import load_config
from pipeline.encoders.backbone import Backbone
from pipeline.encoders.loading import full_name
from pipeline.learn.batches import Batch
from pipeline.learn.end_to_end import WholeNetwork
from pipeline.learn.network import Head
from pipeline.learn.objective import Objective
from pipeline.learn.step import Learner, Step
from pipeline.learn.whitening import Whitening
from pipeline.patches.inputs import open_input
from pipeline.patches.synthetic import LAB_A, write_cohort
from pipeline.runtime.device import choose_device, choose_precision
from pipeline.runtime.pages import use_huge_pages
from pipeline.runtime.team import Team
from pipeline.stages.extraction import Extraction


def step_seconds(side: str, encoder: str, size: int, steps: int) -> float:
    device = choose_device()
    images, labels = (
        255 * torch.rand(64, 3, size, size, device=device),
        torch.arange(32, device=device) % 6,
    )
    with TemporaryDirectory() as name:
        model = bench.random_weights(
            full_name(encoder), weights := Path(name, "random.safetensors")
        )
        config = load_config(
            "paper", {"encoder.name": encoder, "encoder.weights": weights, "encoder.size": size}
        )
        write_cohort(Path(name, "lab"), LAB_A, 1, seed=0)
        frozen = load_config(config, {"encoder.precision": "fp32"})
        backbone = Backbone(
            Extraction.new(open_input(Path(name, "lab")), frozen, device).spec, config, device
        )
    head, objective = (
        Head(Whitening(model.num_features), None, 6, 256, 0).to(device),
        Objective(config, 256, 6).to(device),
    )
    optimiser = torch.optim.AdamW(
        nn.ModuleList([model, head, objective]).to(device).train().parameters(), 1e-5
    )
    step = Step(Learner(WholeNetwork(backbone, head, Team(device)), objective).train(), config, 100)

    def eager() -> None:
        loss = objective(head(model(images / 64 - 2)), Batch(None, labels, None), 0.5)["loss"]
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()

    job = eager if side == "eager" else lambda: step(Batch(list(images), labels, None), 50).tolist()
    return median([bench.seconds(job) for _ in range(1 + steps)][1:])


@click.command(help=__doc__)
@click.option("--encoder", default="resnet50", show_default=True)
@click.option("--size", default=224, show_default=True)
@click.option("--steps", default=3, show_default=True)
def main(encoder: str, size: int, steps: int) -> None:
    click.echo(bench.hardware())
    times = []
    for side in ("eager", "ours"):
        if side == "ours":
            use_huge_pages()  # as the command does; so each side has a process of its own
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            times.append(process.submit(step_seconds, side, encoder, size, steps).result())
    precision = choose_precision("auto", choose_device())
    click.echo(
        f"Eager: {times[0]:.2f} s. Ours, in {precision}: {times[1]:.2f} s, "
        f"{times[0] / times[1]:.2f}x."
    )


if __name__ == "__main__":
    main()
