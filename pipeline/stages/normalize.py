"""`normalize`: an input's patches as stain-normalised PNG files, in the same tree."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

from PIL import Image, PngImagePlugin

from pipeline.config import ConfigLike, Settings, load_config, with_options
from pipeline.patches.decode import STAIN_TAG, first_readable
from pipeline.patches.inputs import OWN_MANIFEST, STAIN_RECORD, open_input
from pipeline.patches.manifest import write_manifest
from pipeline.patches.patchset import PatchSet
from pipeline.runtime import outputs
from pipeline.runtime.device import choose_device
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.progress import progress
from pipeline.runtime.workers import batch_rows, in_parallel
from pipeline.stain.batches import NormalisedPatches, report_skipped
from pipeline.stain.cohort import fit_shared
from pipeline.stain.record import StainRecord, StainTag
from pipeline.stain.reference import stain_spec
from pipeline.stain.staintools_backend import choose_backend


def normalize(
    source: PathLike,
    output: PathLike,
    *,
    config: ConfigLike = "default",
    settings: Settings | None = None,
    reference: PathLike | None = None,
    scope: str | None = None,
    backend: str = "torch",
    mpp: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> StainRecord:
    """Write the normalised patches of `source` under `output`, and return what was done."""
    output = Path(output)
    if backend == "staintools":
        scope = scope or "patch"
    options = {"stain.reference": reference, "stain.scope": scope}
    stain = load_config(config, with_options(settings, options)).stain
    patches = open_input(source, mpp)
    outputs.refuse_overlap(output, patches.origin)
    names = output_names(patches, output)
    with outputs.sole_writer(output):
        outputs.refuse_existing(output, overwrite, lambda path: (path / STAIN_RECORD).is_file())
        first_readable(patches)
        spec = stain_spec(stain)
        chosen = choose_device(device), choose_backend(backend, spec)
        normalised = NormalisedPatches(patches, spec, fit_shared(patches, spec), *chosen)
        with outputs.whole_or_nothing(output) as draft:
            bare = _write_images(normalised, names, draft)
            unreadable = [row for row in range(len(patches)) if row not in bare]
            if patches.lines or any(patches.mpp):
                write_manifest(
                    draft / OWN_MANIFEST, patches, {row: names[row] for row in sorted(bare)}
                )
            record = StainRecord(
                spec=spec,
                backend=backend,
                stains=dict(normalised.fits),
                patches=len(bare),
                bare=sum(bare.values()),
                unreadable=[patches.paths[row] for row in unreadable],
            )
            (draft / STAIN_RECORD).write_text(record.dumps(indent=2))
    report_skipped(patches, unreadable, record.bare)
    return record


def output_names(patches: PatchSet, output: Path) -> list[str]:
    """Name each patch's PNG, below the folder that holds them all."""
    root = Path(os.path.abspath(patches.root))
    files = [Path(os.path.normpath(root / path)) for path in patches.paths]
    if patches.lines:  # a manifest's images may lie anywhere, even in the output
        outputs.refuse_overlap(
            output, *{file.parent for file in files} - set(output.resolve().parents)
        )
    if not all(file.is_relative_to(root) for file in files):
        root = Path(os.path.commonpath([file.parent for file in files]))
    names = [file.relative_to(root) for file in files]
    # a.tif and a.jpg keep their suffixes. Case is folded, as some file systems fold it.
    uses = Counter(str(name.with_suffix("")).casefold() for name in names)
    taken: set[str] = set()
    result = []
    for name in names:
        alone = uses[str(name.with_suffix("")).casefold()] == 1 or name.suffix == ".png"
        text = (name.with_suffix("") if alone else name).as_posix() + ".png"
        while text.casefold() in taken:
            text += ".png"
        taken.add(text.casefold())
        result.append(text)
    return result


def _write_images(normalised: NormalisedPatches, names: list[str], folder: Path) -> dict[int, bool]:
    """Return, for each row written, whether it was bare."""

    def work(rows: Sequence[int]) -> tuple[int, dict[int, bool]]:
        written = {}
        for batch in normalised.batches(rows):
            if batch.images is None:
                continue
            for patch, pixels, bare, seed in batch.on_host():
                fit = normalised.fit(patch.row)
                tag = StainTag(spec=normalised.spec, fit=fit, bare=bare, seed=seed)
                text = PngImagePlugin.PngInfo()
                text.add_text(STAIN_TAG, patch.stain_tag or tag.dumps())
                file = folder / names[patch.row]
                file.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(file, pnginfo=text, compress_level=1)
                written[patch.row] = bare
        return len(rows), written

    bare: dict[int, bool] = {}
    tasks = batched(range(len(names)), batch_rows(normalised.device))
    with progress("Normalising", len(names), "patches") as advance:
        for count, written in in_parallel(work, tasks, normalised.device):
            bare |= written
            advance(count)
    return bare
