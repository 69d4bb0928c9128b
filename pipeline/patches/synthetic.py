"""Synthetic tissue in the stains of two imaginary labs, for the demo and the tests."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

CLASSES = ("glands", "lymphocytes", "stroma", "tumour")


@dataclass(frozen=True)
class Lab:
    haematoxylin: tuple[float, float, float]  # optical densities at full strength
    eosin: tuple[float, float, float]
    blur: float
    magnification: float


LAB_A = Lab((1.15, 1.45, 0.55), (0.12, 0.80, 0.28), blur=0.5, magnification=1.0)
LAB_B = Lab((0.95, 1.10, 0.70), (0.12, 1.15, 0.70), blur=1.1, magnification=1.25)

# For each class: the range of nuclei in a 128 px patch, their radius, and their elongation.
_NUCLEI = {
    "glands": ((15, 35), 2.6, 1.4),
    "lymphocytes": ((110, 220), 2.7, 1.1),
    "stroma": ((12, 40), 2.0, 2.6),
    "tumour": ((40, 85), 4.2, 1.4),
}


def draw_patch(kind: str, lab: Lab, rng: np.random.Generator, size: int = 128) -> np.ndarray:
    side = round(2 * size / lab.magnification)  # drawn at twice the size, then reduced
    counts, radius, stretch = _NUCLEI[kind]
    area, grain = (side / 256) ** 2, rng.uniform(0, np.pi)
    nuclei = Image.new("L", (side, side))
    cytoplasm = Image.fromarray(rng.integers(90, 220, (12, 12), np.uint8)).resize((side, side))

    def blob(
        layer: Image.Image, centre: complex, short: float, long: float, angle: float, level: int
    ) -> None:
        turn = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        outline = centre + (long * np.cos(turn) + 1j * short * np.sin(turn)) * np.exp(1j * angle)
        ImageDraw.Draw(layer).polygon([(point.real, point.imag) for point in outline], level)

    def anywhere() -> complex:
        return complex(*rng.uniform(0, side, 2))

    for _ in range(round(area * (120 if kind == "stroma" else 25))):  # fibres, and gaps between
        blob(cytoplasm, anywhere(), 2, 40, rng.normal(grain, 0.2), int(rng.integers(20, 255)))
    for _ in range(round(area * rng.uniform(*counts))):
        short, angle = 2 * radius * rng.uniform(0.75, 1.25), rng.normal(grain, 1 / stretch**2)
        blob(nuclei, anywhere(), short, short * stretch, angle, int(rng.integers(140, 255)))
    for _ in range(max(1, round(area * rng.uniform(2, 5))) if kind == "glands" else 0):
        centre, lumen = anywhere(), rng.uniform(18, 34)
        for layer in (nuclei, cytoplasm):
            blob(layer, centre, lumen, lumen, 0, 0)
        for angle in np.linspace(0, 2 * np.pi, round(lumen * 0.7), endpoint=False):
            blob(nuclei, centre + (lumen + 10) * np.exp(1j * angle), 4, 8, angle, 220)

    focus = ImageFilter.GaussianBlur(lab.blur)
    h, e = (np.asarray(one.resize((size, size)).filter(focus)) / 255 for one in (nuclei, cytoplasm))
    amounts = np.stack([h + 0.12 * e, e * (1 - 0.6 * h)], -1) * rng.uniform(0.85, 1.15, 2)
    amounts *= rng.normal(1, 0.06, amounts.shape)
    light = 250 * np.exp(-amounts @ np.array([lab.haematoxylin, lab.eosin]))
    return np.asarray(rng.normal(light, 1.5).clip(0, 255), np.uint8)


def write_cohort(folder: Path, lab: Lab, per_class: int, seed: int, size: int = 128) -> None:
    """Write class folders of PNG files."""
    rng = np.random.default_rng(seed)
    for number, kind in enumerate(CLASSES):
        (folder / kind).mkdir(parents=True)
        for index in range(number * per_class, (number + 1) * per_class):
            Image.fromarray(draw_patch(kind, lab, rng, size)).save(
                folder / kind / f"{index:04}.png"
            )
