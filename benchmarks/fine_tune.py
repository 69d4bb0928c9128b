"""An end-to-end step of `paper`, beside a float32 eager step of the same model and losses."""

from functools import partial
from pathlib import Path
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
from pipeline.runtime.device import choose_device
from pipeline.runtime.team import Team
from pipeline.stages.extraction import Extraction


@click.command(help=__doc__)
@click.option("--encoder", default="resnet50", show_default=True)
@click.option("--size", default=224, show_default=True)
@click.option("--rounds", default=3, show_default=True)
def main(encoder: str, size: int, rounds: int) -> None:
    click.echo(bench.hardware())
    device = choose_device()
    with TemporaryDirectory() as name:
        model = bench.random_weights(
            full_name(encoder), weights := Path(name, "random.safetensors")
        )
        settings = {"encoder.name": encoder, "encoder.weights": weights, "encoder.size": size}
        write_cohort(Path(name, "lab"), LAB_A, 1, seed=0)
        frozen = load_config("paper", settings | {"encoder.precision": "fp32"})
        spec, config = (
            Extraction.new(open_input(Path(name, "lab")), frozen, device).spec,
            load_config("paper", settings),
        )
        backbone = Backbone(spec, config, device)
    images, labels = (
        255 * torch.rand(64, 3, size, size, device=device),
        torch.arange(32, device=device) % 6,
    )

    def parts() -> tuple[Head, Objective]:
        return Head(Whitening(model.num_features), None, 6, 256, 0).to(device), Objective(
            config, 256, 6
        ).to(device)

    plain = nn.ModuleList([model.to(device), *parts()]).train()
    optimiser = torch.optim.AdamW(plain.parameters(), 1e-5)

    def eager() -> None:
        loss = plain[2](plain[1](model(images / 64 - 2)), Batch(None, labels, None), 0.5)["loss"]
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()

    head, objective = parts()
    step = Step(Learner(WholeNetwork(backbone, head, Team(device)), objective).train(), config, 100)

    def ours() -> None:
        step(Batch(list(images), labels, None), 50).tolist()

    eager(), ours()
    times = bench.take_turns(
        {"eager": partial(bench.seconds, eager), "ours": partial(bench.seconds, ours)}, rounds
    )
    click.echo(
        f"Eager: {times['eager']:.2f} s. Ours, in {backbone.precision}: {times['ours']:.2f} s, "
        f"{times['eager'] / times['ours']:.2f}x."
    )


if __name__ == "__main__":
    main()
