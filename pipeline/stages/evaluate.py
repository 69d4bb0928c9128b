"""`evaluate`: score a run's saved predictions."""

from pipeline.config import ConfigLike, Settings, load_config
from pipeline.errors import HistoshiftError
from pipeline.results.metrics import Scores, score
from pipeline.results.predictions import Predictions
from pipeline.results.run_folder import Run
from pipeline.runtime.outputs import PathLike
from pipeline.runtime.progress import log
from pipeline.stages.truth import Truth, target_truth


def evaluate(
    run: PathLike,
    labels: PathLike | None = None,
    *,
    config: ConfigLike = "default",
    settings: Settings | None = None,
) -> Scores:
    """Score against `labels`, an input or a cache; or against those that the target came with."""
    opened = Run.open(run)
    truth = target_truth(
        opened, opened.listing("target"), labels, load_config(config, settings).classes.map
    )
    scores = score_against(opened.predictions(), truth)
    if left := len(truth.labels) - scores.scored:
        log.warning(
            f"{left} of {len(truth.labels)} patches have no label or no prediction, and are not "
            "scored."
        )
    return scores


def score_against(predictions: Predictions, truth: Truth) -> Scores:
    made = predictions.made
    rows = [row for row, label in enumerate(truth.labels) if label and made[row]]
    if not rows:
        raise HistoshiftError(
            "No labelled patch has a prediction. Give the labels of the run's target."
        )
    labels, groups = ([column[row] for row in rows] for column in (truth.labels, truth.groups))
    return score(labels, predictions.probabilities[rows], predictions.classes, groups)
