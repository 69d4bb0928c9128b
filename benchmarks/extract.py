"""`extract --config paper` with random weights: its speed beside other loops, and its memory.

Without IMAGES, the tissue is synthetic.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import torch

import pipeline
from benchmarks import bench, usual_loop
from pipeline.commands.printing import table
from pipeline.encoders.loading import full_name
from pipeline.patches.synthetic import LAB_A, write_cohort
from pipeline.runtime.device import choose_device, choose_precision

SMALL_BATCH = 4


def openvino(model: torch.nn.Module, example: torch.Tensor) -> Callable:
    import openvino  # pip install openvino

    converted = openvino.convert_model(
        torch.export.export(model, (example,)), input=list(example.shape)
    )
    compiled = openvino.compile_model(converted, "CPU")
    return lambda pixels: torch.from_numpy(compiled(pixels.numpy())[0])


def compiled(model: torch.nn.Module, example: torch.Tensor) -> Callable:
    """With frozen weights, channels-last, and bf16 where the hardware has it."""
    torch._inductor.config.freezing = True
    fast = torch.compile(model.to(memory_format=torch.channels_last))
    bf16 = choose_precision("auto", example.device) == "bf16"
    return torch.autocast(example.device.type, torch.bfloat16, bf16)(
        lambda pixels: fast(pixels.contiguous(memory_format=torch.channels_last))
    )


PEERS = {"openvino": openvino, "compile": compiled}


@click.command(help=__doc__)
@click.argument("images", type=click.Path(exists=True, path_type=Path), required=False)
@click.option("--encoder", default="resnet152", show_default=True)
@click.option("--patches", "count", default=1000, show_default=True)
@click.option("--loop-patches", default=usual_loop.CLAM_BATCH, show_default=True)
@click.option("--peer", "peers", multiple=True, type=click.Choice(list(PEERS)))
@click.option("--rounds", default=1, show_default=True)
def main(
    images: Path | None, encoder: str, count: int, loop_patches: int, peers: list[str], rounds: int
) -> None:
    click.echo(bench.hardware())
    with TemporaryDirectory() as name:
        folder, device, peaks = Path(name), choose_device(), []
        if not images:
            write_cohort(images := folder / "synthetic", LAB_A, 64, seed=0, size=224)
        files, weights, cache = (
            bench.shuffled_files(images),
            folder / "random.safetensors",
            folder / "cache.zarr",
        )
        model = bench.random_weights(full_name(encoder), weights).to(device)
        manifest, looped = (
            bench.linked_cohort(files, count, folder / "timed"),
            (files * loop_patches)[:loop_patches],
        )
        options = {"config": "paper", "encoder": encoder, "weights": weights}

        def command() -> float:
            flags = [part for key, value in options.items() for part in (f"--{key}", value)]
            seconds, peak = bench.command("extract", manifest, "-o", cache, "--overwrite", *flags)
            peaks.append(peak)
            return count / seconds

        few = usual_loop.Images(looped[: 16 * SMALL_BATCH])
        jobs = {
            "eager float32, CLAM's batch": partial(
                usual_loop.rate, model, usual_loop.Images(looped), usual_loop.CLAM_BATCH, device
            ),
            f"eager float32, batch {SMALL_BATCH}": partial(
                usual_loop.rate, model, few, SMALL_BATCH, device
            ),
        }
        with torch.inference_mode():
            model(example := torch.zeros(SMALL_BATCH, 3, 224, 224, device=device))
        for peer in peers:
            with torch.no_grad():
                made = PEERS[peer](deepcopy(model), example.clone())
            jobs[f"{peer}, batch {SMALL_BATCH}"] = partial(
                usual_loop.rate, made, few, SMALL_BATCH, device
            )
            usual_loop.rate(made, usual_loop.Images(looped[:SMALL_BATCH]), SMALL_BATCH, device)
        first_use = bench.seconds(partial(pipeline.extract, files[0], cache, **options))
        jobs["the whole command"] = command
        jobs["the whole Python call"] = lambda: (
            count
            / bench.seconds(partial(pipeline.extract, manifest, cache, overwrite=True, **options))
        )
        rates = bench.take_turns(jobs, rounds)
        ours = rates["the whole command"]
        click.echo(
            table(
                ["", "patches a second", "the command is"],
                ([name, f"{rate:.1f}", f"{ours / rate:.1f}x"] for name, rate in rates.items()),
            )
        )
        precision = pipeline.open_cache(cache).header.precision
        click.echo(
            f"{precision}; peak memory {max(peaks):.2f} GB; the first call, of one patch, took "
            f"{first_use:.1f} s"
        )


if __name__ == "__main__":
    main()
