"""`figures`: the paper's figures, from finished runs."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from pipeline.errors import HistoshiftError, suggest
from pipeline.results import curve_figure, sample_figure, tsne_figure
from pipeline.results.figure_files import KINDS
from pipeline.results.run_folder import DOMAINS, Run
from pipeline.runtime import outputs
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.progress import log
from pipeline.stages.embedded import Embedded
from pipeline.stages.originals import Originals
from pipeline.stages.samples import sample_pairs
from pipeline.stages.truth import target_truth

NAMES = ("tsne", "tsne-epochs", "samples", "convergence")
PAPER_EPOCHS = (0, 4, 6)
ACCURACY = "Target accuracy (%)"
_POINTS, _SAMPLES = 1000, 3


def figures(
    runs: Sequence[PathLike],
    output: PathLike,
    *,
    formats: Sequence[str] = ("png",),
    epochs: Sequence[int] = (),
    labels: PathLike | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Draw the first run's t-SNEs and samples, and every run's convergence, into `output`."""
    for kind in set(formats) - set(KINDS):
        raise HistoshiftError(f"There is no figure format '{kind}'. {suggest(kind, KINDS)}")
    all_runs = [Embedded(Run.open(run)) for run in runs]
    first, classes = all_runs[0], all_runs[0].run.record.classes
    files = {name: [Path(output, f"{name}.{kind}") for kind in formats] for name in NAMES}
    for file in (one for own in files.values() for one in own):
        outputs.refuse_existing(file, overwrite, Path.is_file)

    drawn: dict[str, tuple[Callable[..., None], tuple[object, ...]]] = {}
    held = first.epochs()
    chosen = epochs or sorted({*PAPER_EPOCHS, *held[-1:]} & set(held))
    if layouts := first.at_epochs(chosen, _POINTS, 0):
        panels = {f"Epoch {epoch}": one.points for epoch, one in layouts.items()}
        drawn["tsne-epochs"] = tsne_figure.draw, (panels, classes, layouts[chosen[0]].note)
    both = first.both_domains(_POINTS, 0)
    drawn["tsne"] = (
        tsne_figure.draw,
        ({"": both.points}, classes, f"t-SNE of bottleneck features\n{both.note}"),
    )
    if columns := _sample_columns(first):
        shown = [name for name in classes if any(name in column for column in columns.values())]
        drawn["samples"] = sample_figure.draw, (shown, columns)
    else:
        log.warning("The run's images are gone or have changed, so there is no figure of samples.")
    if labels or any(first.listings["target"].labels):
        paths = [os.path.abspath(run) for run in runs]
        home = os.path.commonpath([os.path.dirname(path) for path in paths])
        named = {
            os.path.relpath(path, home): [one] for path, one in zip(paths, all_runs, strict=True)
        }
        if curves := convergence(named, labels):
            drawn["convergence"] = curve_figure.draw, (curves, ACCURACY)
    else:
        log.warning(
            "The target has no labels, so there is no figure of convergence. Give --labels."
        )

    for name, (draw, content) in drawn.items():
        for file in files[name]:
            with outputs.whole_or_nothing(file) as draft:
                draw((draft, file.suffix[1:]), *content)
    return [file for name in NAMES if name in drawn for file in files[name]]


def convergence(
    methods: Mapping[str, Iterable[Embedded]], labels: PathLike | None
) -> dict[str, np.ndarray]:
    """Give each method its repeats x epochs accuracies. One that trains nothing has none."""
    curves = {
        name: np.array(
            [
                one.accuracy_by_epoch(target_truth(one.run, one.listings["target"], labels).labels)
                for one in repeats
            ]
        )
        for name, repeats in methods.items()
    }
    return {name: values for name, values in curves.items() if values.size}


def _sample_columns(embedded: Embedded) -> dict[str, dict[str, list[np.ndarray]]]:
    run, columns = embedded.run, {}
    for domain in DOMAINS:
        originals = Originals(run, domain, embedded.listings[domain])
        pairs, predicted = sample_pairs(
            originals, _SAMPLES, run.predictions() if domain == "target" else None
        )
        heading = domain.capitalize() + (" (as predicted)" if predicted else "")
        for at, state in enumerate(("original", "normalised") if pairs else ()):
            columns[f"{heading}, {state}"] = {
                name: [pair[at] for pair in own] for name, own in pairs.items()
            }
    return columns
