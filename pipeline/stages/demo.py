"""`demo`: both stages on synthetic tissue, with a small real encoder."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.patches.synthetic import LAB_A, LAB_B, write_cohort
from pipeline.results.metrics import Scores
from pipeline.results.run_folder import CACHES
from pipeline.runtime import outputs
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.progress import log
from pipeline.stages.adapt import adapt
from pipeline.stages.evaluate import evaluate
from pipeline.stages.run import run
from pipeline.stages.tsne import tsne

ENCODER = "resnet18.a1_in1k"
NOTICE = "This tissue is synthetic: its scores show that the steps work, and no more than that."
_MARKER = "SYNTHETIC.txt"
_PARTS = ("lab_a", "lab_b", "run", "source-only")


@dataclass(frozen=True)
class Demo:
    run: Path
    figure: Path
    adapted: Scores
    source_only: Scores


def demo(output: PathLike, *, per_class: int = 100, device: str = "auto") -> Demo:
    """Draw two labs' patches under `output`, and adapt. An earlier demo there is replaced."""
    output = Path(output)
    source, target, folder, baseline = (output / name for name in _PARTS)
    with outputs.sole_writer(output):
        outputs.refuse_existing(output, True, lambda path: (path / _MARKER).is_file())
        output.mkdir(exist_ok=True)
        (output / _MARKER).write_text(NOTICE + "\n")
        for name in _PARTS:
            outputs.remove(output / name)
        log.info(f"Drawing synthetic tissue in two stain styles, in {source} and {target}.")
        write_cohort(source, LAB_A, per_class, seed=1)
        write_cohort(target, LAB_B, per_class, seed=2)
        run(source, target, folder, settings={"encoder.name": ENCODER}, device=device)
        caches = folder / CACHES / "source.zarr", folder / CACHES / "target.zarr"
        adapt(*caches, baseline, config="default-source-only", device=device)
        return Demo(folder, tsne(folder)[0], evaluate(folder), evaluate(baseline))
