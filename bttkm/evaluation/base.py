"""What the evaluations of regression and classification share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bttkm.typing import Array

PERMUTATION_COUNT = 1000  # of the sign-flip test, and the most group sums that it flips
SIGNIFICANCE_LEVEL = 0.025
MAX_INTERACTION_INPUTS = 20
MIN_INTERACTION_INDEX = 0.0005  # a smaller Sobol index prints as 0.0%


class WeightedTargets(NamedTuple):
    """The (N,) targets of some rows, with their weights, integer group codes and any exposure."""

    y: Array
    weights: Array
    groups: Array
    exposure: Array | None = None

    @classmethod
    def from_arrays(cls, y: ArrayLike, weights: Any = None, groups: Any = None) -> WeightedTargets:
        """By default the weights are equal, and each row is its own group."""
        y = np.asarray(y)
        weights = np.ones(len(y)) if weights is None else weights / weights.max()
        return cls(y, weights, np.arange(len(y)) if groups is None else groups)

    def select_rows(self, rows: Array) -> WeightedTargets:
        """Return the rows at these indices, or in this mask."""
        exposure = None if self.exposure is None else self.exposure[rows]
        return WeightedTargets(self.y[rows], self.weights[rows], self.groups[rows], exposure)

    def with_exposure(self, model: Any, X: Any) -> WeightedTargets:
        """Return these targets with the exposure of ``model`` in the rows ``X``, if it has one."""
        index = getattr(model.model_, "exposure_index", None)
        return self if index is None else self._replace(exposure=model.schema_.encode(X)[:, index])


class Comparison[T](NamedTuple):
    """One quantity for the model and for the baseline."""

    model: T
    baseline: T


@dataclass(frozen=True)
class Evaluation(ABC):
    """A model's predictions of N rows that it was not fitted to.

    Attributes
    ----------
    model : fitted estimator of one target
    predictions : distribution of N rows, or ndarray of shape (N, classes)
    targets : WeightedTargets
        The N scored rows.
    baseline_targets : WeightedTargets
        The rows to which the baseline is fitted.
    outlier_indices : ndarray
        The rows of the evaluated table that the fit left out, and that are not scored.
    """

    model: Any
    predictions: Any
    targets: WeightedTargets
    baseline_targets: WeightedTargets
    outlier_indices: Array = field(default_factory=lambda: np.empty(0, np.intp))

    @cached_property
    def importances(self) -> pd.Series:
        """The model's ``feature_importances_`` by input name, in descending order."""
        importances = pd.Series(self.model.feature_importances_, index=self.model.schema_.names)
        return importances.sort_values(ascending=False, kind="stable")

    @cached_property
    def ranked_names(self) -> list[str]:
        """The inputs by descending importance, except an exposure, whose effect is not fitted."""
        index = getattr(self.model.model_, "exposure_index", None)
        exposure_name = None if index is None else self.model.schema_.names[index]
        return [name for name in self.importances.index if name != exposure_name]

    @cached_property
    def strongest_interaction(self) -> pd.Series | None:
        """The row of ``model.interactions`` with the largest index among the important inputs."""
        if len(self.ranked_names) < 2:
            return None
        pairs = self.model.interactions(among=self.ranked_names[:MAX_INTERACTION_INPUTS])
        pairs = pairs[pairs["index"] >= MIN_INTERACTION_INDEX]
        return pairs.loc[pairs["index"].idxmax()] if len(pairs) else None

    @property
    @abstractmethod
    def error_name(self) -> str:
        """The name of the metric of `compute_errors`."""

    @property
    @abstractmethod
    def baseline_name(self) -> str:
        """What the baseline predicts."""

    @abstractmethod
    def compute_row_losses(self) -> Comparison[Array]:
        """Return the (N,) losses that `is_better_than_baseline` compares."""

    @abstractmethod
    def compute_errors(self) -> Comparison[float]:
        """Return the weighted RMSE or error rate."""

    @abstractmethod
    def format_errors(self) -> Comparison[str]:
        """Return `compute_errors` as text."""

    @abstractmethod
    def compute_log_losses(self) -> Comparison[float]:
        """Return the weighted mean negative log-likelihood; NaN where it is not defined."""

    @abstractmethod
    def compute_coverage(self, levels: Array) -> Array:
        """Return the weighted fraction of the targets inside the prediction set of each level."""

    def is_better_than_baseline(self) -> bool:
        """Return whether the loss is significantly below the baseline's, by a sign-flip test.

        The test flips the summed improvement of each group. Unlike a t-test, it keeps its power
        when one improvement is far larger than the rest.
        """
        losses = self.compute_row_losses()
        row_improvements = self.targets.weights * (losses.baseline - losses.model)
        improvements = np.bincount(self.targets.groups % PERMUTATION_COUNT, row_improvements)
        is_flipped = np.random.default_rng(0).random((PERMUTATION_COUNT, len(improvements))) < 0.5
        return bool(np.mean(is_flipped @ improvements <= 0) < SIGNIFICANCE_LEVEL)

    def _average_rows(self, values: Array) -> float:
        return float(np.average(values, weights=self.targets.weights))
