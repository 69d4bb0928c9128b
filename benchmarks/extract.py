"""`extract` with ResNet-152: speed beside a float32 eager PyTorch loop, and peak memory."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

import pipeline
from benchmarks import bench
from pipeline.commands.printing import table
from pipeline.runtime.device import choose_device

ENCODER = "resnet152.tv_in1k"


class Images(Dataset):
    def __init__(self, files: list[Path]) -> None:
        self.files = files
        standardise = transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        steps = [transforms.Resize(224), transforms.CenterCrop(224), transforms.ToTensor()]
        self.transform = transforms.Compose([*steps, standardise])

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, row: int) -> torch.Tensor:
        return self.transform(Image.open(self.files[row]).convert("RGB"))


def eager_rate(model: torch.nn.Module, files: list[Path], batch: int) -> float:
    """Time the usual loop. It neither normalises stains nor writes, and its model is loaded."""
    device = next(model.parameters()).device
    cuda = device.type == "cuda"
    loader = DataLoader(Images(files), batch, num_workers=8 * cuda, pin_memory=cuda)
    with torch.inference_mode():
        time = bench.seconds(lambda: [model(images.to(device)).cpu() for images in loader])
    return len(files) / time


@click.command(help=__doc__)
@click.argument("images", type=click.Path(exists=True, path_type=Path))
@click.option("--patches", "count", default=1000, show_default=True)
@click.option("--eager-patches", default=128, show_default=True)
@click.option("--rounds", default=3, show_default=True, help="0 leaves out the timing.")
@click.option("--memory", multiple=True, type=int, help="Measure peak memory at this many patches.")
def main(images: Path, count: int, eager_patches: int, rounds: int, memory: list[int]) -> None:
    click.echo(bench.hardware())
    files = bench.shuffled_files(images)
    with TemporaryDirectory() as name:
        folder = Path(name)
        # Random weights take as long as trained ones, and need no download.
        torch.manual_seed(0)
        model = timm.create_model(ENCODER, num_classes=0, zero_init_last=False).eval()
        weights, cache = folder / "random.safetensors", folder / "cache.zarr"
        save_file(model.state_dict(), weights)
        model.to(choose_device())
        options = ["-o", cache, "--config", "paper", "--weights", weights, "--overwrite"]

        manifest = bench.linked_cohort(files, count, folder / "timed")
        command = partial(bench.command, "extract", manifest, *options)
        call = partial(
            pipeline.extract, manifest, cache, config="paper", weights=weights, overwrite=True
        )
        loops = {
            f"eager float32, batch {n}": partial(eager_rate, model, files[:eager_patches], n)
            for n in (4, 8, 64)
        }
        ours = {
            "extract, the whole command": lambda: count / bench.seconds(command),
            "pipeline.extract, the whole call": lambda: count / bench.seconds(call),
        }
        if rounds:
            rates = bench.take_turns(loops | ours, rounds)
            usual, best = rates["eager float32, batch 64"], max(rates[name] for name in loops)
            rows = [
                (name, f"{rate:.1f}", f"{rate / usual:.1f}x", f"{rate / best:.1f}x")
                for name, rate in rates.items()
            ]
            click.echo(
                table(["", "patches a second", "against batch 64", "against the best loop"], rows)
            )
        for size in memory:
            manifest = bench.linked_cohort(files, size, folder / str(size))
            click.echo(
                f"Peak memory at {size:,} patches: "
                f"{bench.command('extract', manifest, *options):.2f} GB"
            )


if __name__ == "__main__":
    main()
