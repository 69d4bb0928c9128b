"""Stage two as a scikit-learn estimator."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from pipeline.classes import refuse_too_many
from pipeline.config import ConfigLike, Settings, load_config, with_options
from pipeline.errors import HistoshiftError
from pipeline.learn.fit import fit_head
from pipeline.learn.problem import Problem, Source
from pipeline.runtime.device import choose_device


class DomainAdapter(ClassifierMixin, BaseEstimator):
    """A classifier of features that learns from a labelled source and an unlabelled target.

    `config` is a config's name or file, and `settings` holds `"section.key": value` changes to it.
    """

    def __init__(
        self,
        config: ConfigLike = "default",
        seed: int | None = None,
        settings: Settings | None = None,
        device: str = "auto",
    ) -> None:
        self.config, self.seed, self.settings, self.device = config, seed, settings, device

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_target: ArrayLike | None = None,
        sample_domain: ArrayLike | None = None,
    ) -> Self:
        """Train on N x D features, or N x views x D, where view 1 is the patch itself.

        The target is `X_target`, or the rows of `X` whose `sample_domain` is negative; their `y` is
        never read. With neither, this warns and trains on the source alone.
        """
        config = load_config(self.config, with_options(self.settings, {"train.seed": self.seed}))
        source, labels = self._with_views(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(source, labels, sample_domain)
        target = None if X_target is None else self._with_views(X_target, reset=False)
        if sample_domain is not None:
            is_target = column_or_1d(sample_domain) < 0
            if target is not None or is_target.all() or not is_target.any():
                raise HistoshiftError(
                    "Give X_target; or a sample_domain that is negative for the target's rows of "
                    "X, and not for the source's."
                )
            source, labels, target = source[~is_target], labels[~is_target], source[is_target]
        check_classification_targets(labels)
        classes, numbers = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise HistoshiftError("The source has one class only. A classifier needs two or more.")
        refuse_too_many(len(classes), "y")
        if target is None and config.losses.adapts:
            warnings.warn("With no X_target or sample_domain, nothing is adapted.", stacklevel=2)
            config = load_config(
                config, {f"losses.{name}": 0 for name in config.losses.weights if name != "ce"}
            )
        problem = Problem(
            Source.of(source, numbers, config), source[:1] if target is None else target, config
        )
        head, state = fit_head(problem, choose_device(self.device), config.train.seed)
        self.head_, self.classes_, self.history_ = (
            head.cpu(),
            classes,
            state.history if state else [],
        )
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return N x K probabilities, in the order of `classes_`."""
        check_is_fitted(self, "head_")
        return self.head_.infer(self._with_views(X, reset=False)[:, 0])[1]

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[best])

    def _with_views(self, X: ArrayLike, *, reset: bool) -> np.ndarray:
        array: np.ndarray = check_array(
            X, dtype=np.float32, order="C", allow_nd=True, force_writeable=True
        )
        if array.ndim > 3:
            raise HistoshiftError(f"Features are N x D or N x views x D; got {array.shape}.")
        validate_data(
            self, X if array.ndim == 2 else array[:, 0], reset=reset, skip_check_array=True
        )
        return array if array.ndim == 3 else array[:, None]
