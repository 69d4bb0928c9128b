"""From pixels to an encoder's input."""

import torch
from torch import Tensor, nn

type Triple = tuple[float, float, float]
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Preprocessing(nn.Module):
    """`interpolation` is how patches are to be resized for it. It cuts `margin` from each edge."""

    shift: Tensor
    scale: Tensor

    def __init__(
        self, mean: Triple, std: Triple, interpolation: str = "bilinear", margin: int = 0
    ) -> None:
        super().__init__()
        self.mean, self.std, self.interpolation, self.margin = mean, std, interpolation, margin
        for name, values in (("shift", mean), ("scale", std)):
            self.register_buffer(name, 255 * torch.tensor(values)[:, None, None], persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        """Take B x 3 x H x W images, valued 0 to 255."""
        inside = slice(self.margin, -self.margin or None)
        x = images[..., inside, inside].to(
            torch.float32, memory_format=torch.channels_last, copy=True
        )
        return x.sub_(self.shift).div_(self.scale)
