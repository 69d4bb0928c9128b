"""sRGB and CIELAB under D65. Channels are the second axis: B x 3 x pixels."""

import torch
from torch import Tensor

_XYZ = torch.tensor([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_XYZ /= _XYZ.sum(1, keepdim=True)  # relative to white
_LAB = torch.tensor([[0.0, 116, 0], [500, -500, 0], [0, 200, -200]])
_KNEE = 6 / 29


def _linear(rgb: Tensor) -> Tensor:
    value = rgb / 255
    curve = ((value + 0.055) / 1.055).log_().mul_(2.4).exp_()  # several times faster than pow
    return torch.where(value > 0.04045, curve, value / 12.92)


_LUMINANCES = _XYZ[1, :, None] * _linear(torch.arange(256.0))


def luminance(rgb: Tensor) -> Tensor:
    """Return the relative luminance of 8-bit pixels, from 0 to 1: B x pixels."""
    tables = zip(_LUMINANCES.to(rgb.device), rgb.unbind(1), strict=True)
    red, green, blue = (table.index_select(0, one.int().flatten()) for table, one in tables)
    return torch.add(red, green).add_(blue).view(len(rgb), -1)


def to_lab(rgb: Tensor) -> Tensor:
    """Convert 8-bit sRGB to L (0 to 100), a and b."""
    xyz = _XYZ.to(rgb.device) @ _linear(rgb)
    root = torch.where(xyz > _KNEE**3, xyz ** (1 / 3), xyz / (3 * _KNEE**2) + 4 / 29)
    return _LAB.to(rgb.device) @ (root - 4 / 29)


def from_lab(lab: Tensor) -> Tensor:
    """Convert L, a and b to 8-bit sRGB, clipping colours that it cannot show."""
    root = _LAB.inverse().to(lab.device) @ lab + 4 / 29
    xyz = torch.where(root > _KNEE, root**3, 3 * _KNEE**2 * (root - 4 / 29))
    linear = (_XYZ.inverse().to(lab.device) @ xyz).clamp(0, 1)
    value = torch.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
    return (255 * value).round().to(torch.uint8)
