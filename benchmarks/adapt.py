"""`adapt` with `default` on synthetic features, beside a plain float32 eager loop of DAL."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import torch
from torch import nn

from benchmarks import bench
from pipeline.config import load_config
from pipeline.learn.batches import Batch
from pipeline.learn.network import Head
from pipeline.learn.objective import Objective
from pipeline.learn.reversal import reversal_strength
from pipeline.learn.whitening import Whitening
from pipeline.runtime.device import choose_device
from pipeline.stages.evaluate import evaluate

BATCH, EPOCHS = 32, 20


def plain_loop(source: dict, target: dict, steps: int) -> tuple[float, float]:
    """Return the seconds that a step takes, and the accuracy after them all."""
    torch.manual_seed(0)
    device, whitening = choose_device(), Whitening(source["features"].shape[1])
    x, y, unlabelled = (
        torch.from_numpy(one).to(device)
        for one in (source["features"], source["labels"], target["features"])
    )
    whitening.standardise(x.cpu())
    head, objective = (
        Head(whitening, None, 6, 256, 0).to(device),
        Objective(load_config("paper"), 256, 6).to(device),
    )
    optimiser = torch.optim.AdamW(
        nn.ModuleList([head, objective]).parameters(), 1e-3, weight_decay=1e-3
    )
    start = time.perf_counter()
    for step in range(steps):
        rows = torch.randint(len(x), [BATCH])
        batch = Batch(
            torch.cat([x[rows], unlabelled[torch.randint(len(unlabelled), [BATCH])]]), y[rows], None
        )
        loss = objective(head(batch.rows), batch, reversal_strength(step / steps))["loss"]
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()
    seconds = (time.perf_counter() - start) / steps
    return seconds, np.mean(head.infer(target["features"])[1].argmax(1) == target["labels"])


@click.command(help=__doc__)
@click.option("--rows", nargs=2, default=(120_000, 60_000), show_default=True)
@click.option("--width", default=2048, show_default=True)
@click.option(
    "--steps", default=3750, show_default=True, help="Of the plain loop; its time is scaled up."
)
def main(rows: tuple[int, int], width: int, steps: int) -> None:
    click.echo(bench.hardware())
    with TemporaryDirectory() as name:
        caches, run = bench.synthetic_caches(Path(name), rows, width), Path(name, "run")
        seconds, peak = bench.command("adapt", "--from-cache", *caches, "-o", run)
        step, accuracy = plain_loop(
            *(dict(np.load(one.with_suffix(".npz"))) for one in caches), steps
        )
        whole = EPOCHS * max(rows) // BATCH
        click.echo(
            f"The plain loop: {1e3 * step:.1f} ms a step, so {step * whole:,.0f} s for {whole:,}; "
            f"{accuracy:.1%} right after {steps:,}.\n"
            f"The whole command: {seconds:.1f} s, {step * whole / seconds:.1f}x; "
            f"{evaluate(run).accuracy:.1%} right; {peak:.2f} GB at its peak, for "
            f"{4e-9 * width * sum(rows):.2f} GB of features."
        )


if __name__ == "__main__":
    main()
