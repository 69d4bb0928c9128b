"""The usual way to extract features, as in CLAM: a DataLoader, and a float32 model in eager mode.

It neither normalises stains nor loads its model within the time.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from benchmarks import bench
from pipeline.encoders.preprocessing import IMAGENET_MEAN, IMAGENET_STD

CLAM_BATCH = 256


class Images(Dataset):
    def __init__(self, items: Sequence, read: Callable[..., Image.Image] = Image.open) -> None:
        self.items, self.read = items, read
        steps = [transforms.Resize((224, 224)), transforms.ToTensor()]
        self.transform = transforms.Compose(
            [*steps, transforms.Normalize(IMAGENET_MEAN, IMAGENET_STD)]
        )

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, row: int) -> torch.Tensor:
        return self.transform(self.read(self.items[row]).convert("RGB"))


@torch.inference_mode()
def rate(model: Callable, images: Images, batch: int, device: torch.device) -> float:
    """Return patches a second."""
    options = {"num_workers": 8, "pin_memory": True, "multiprocessing_context": "fork"}
    loader = DataLoader(images, batch, **(options if device.type == "cuda" else {}))

    def loop() -> None:
        for at, pixels in enumerate(loader):
            features = model(pixels.to(device, non_blocking=True)).float().cpu().numpy()
            with h5py.File(Path(folder, "features.h5"), "a") as file:
                file[str(at)] = features

    with TemporaryDirectory() as folder:
        return len(images) / bench.seconds(loop)
