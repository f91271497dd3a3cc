"""Scores of predictions on held-out rows, in the target's units."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import mean_pinball_loss

MIN_PROBABILITY = float(np.finfo(float).eps)  # keeps the log loss of a confident error finite


def compute_rmse(y: ArrayLike, prediction: ArrayLike) -> float:
    """Return the root of the mean of ``(y - prediction) ** 2``."""
    residuals = np.asarray(y, float) - np.asarray(prediction, float)
    return float(np.sqrt(np.mean(np.square(residuals))))


def compute_error_rate(y: ArrayLike, prediction: ArrayLike) -> float:
    """Return the fraction of the labels ``y`` that differ from ``prediction``."""
    return float(np.mean(np.asarray(y, object) != np.asarray(prediction, object)))


def compute_interval_coverage(
    y: ArrayLike, distribution: Any, levels: Iterable[float]
) -> np.ndarray:
    """Return the fraction of ``y`` in the central interval of ``distribution`` at each level."""
    y = np.asarray(y, float)
    intervals = (distribution.interval(level) for level in levels)
    return np.array([np.mean((lower <= y) & (y <= upper)) for lower, upper in intervals])


def compute_regression_scores(y: ArrayLike, distribution: Any) -> dict[str, float]:
    """Return the RMSE, mean negative log density and 95 % coverage of the targets ``y``.

    ``distribution`` has the methods of a frozen `scipy.stats` distribution, with one entry per row.
    """
    y = np.asarray(y, float)
    return {
        "rmse": compute_rmse(y, distribution.mean()),
        "nll": -float(np.mean(distribution.logpdf(y))),
        "coverage95": float(compute_interval_coverage(y, distribution, [0.95])[0]),
    }


def compute_pinball_loss(y: ArrayLike, quantiles: ArrayLike, levels: Iterable[float]) -> float:
    """Return the mean pinball loss of ``quantiles``, of shape (rows, levels), on the targets."""
    columns = zip(np.transpose(quantiles), levels, strict=True)
    return float(np.mean([mean_pinball_loss(y, column, alpha=level) for column, level in columns]))


def compute_fraction_below(
    level: float, cdf_before: ArrayLike, cdf_at: ArrayLike, weight: Any = None
) -> float:
    """Return the weighted fraction of targets under their predicted quantile at ``level``.

    ``cdf_before`` and ``cdf_at`` are the predictive CDF just before and at each target. A target on
    a point mass counts as ``(level - cdf_before) / (cdf_at - cdf_before)``, clipped to [0, 1]. So
    calibrated predictions give ``level`` itself, for counts and for a mass at zero too.
    """
    cdf_before = np.asarray(cdf_before, float)
    point_mass = np.maximum(np.asarray(cdf_at, float) - cdf_before, MIN_PROBABILITY)
    return float(np.average(np.clip((level - cdf_before) / point_mass, 0, 1), weights=weight))


def compute_classification_scores(
    y: ArrayLike, probabilities: ArrayLike, classes: ArrayLike
) -> dict[str, float]:
    """Return the error rate and log loss of ``probabilities``, of shape (rows, classes).

    A label that is not among ``classes`` counts as an error made with full confidence.
    """
    predicted_labels = np.asarray(classes, object)[np.argmax(probabilities, axis=1)]
    label_probabilities = _get_label_probabilities(y, probabilities, classes)
    return {
        "error_rate": compute_error_rate(y, predicted_labels),
        "nll": -float(np.mean(np.log(label_probabilities))),
    }


def compute_label_set_coverage(
    y: ArrayLike,
    probabilities: ArrayLike,
    classes: ArrayLike,
    levels: Iterable[float],
    weight: Any = None,
) -> np.ndarray:
    """Return, for each level, the fraction of ``y`` among the likeliest labels with that mass.

    The label on the set's boundary counts by the fraction of it that is needed, so calibrated
    ``probabilities`` give the level itself, as they do for intervals.
    """
    probabilities = np.asarray(probabilities, float)
    label_probabilities = _get_label_probabilities(y, probabilities, classes)[:, None]
    mass_before = np.sum(probabilities, axis=1, where=probabilities > label_probabilities)
    tied_mass = np.sum(probabilities, axis=1, where=probabilities == label_probabilities)
    mass_at = mass_before + tied_mass
    return np.array(
        [compute_fraction_below(level, mass_before, mass_at, weight) for level in levels]
    )


def _get_label_probabilities(
    y: ArrayLike, probabilities: ArrayLike, classes: ArrayLike
) -> np.ndarray:
    """Return each row's probability of its label in ``y``, at least `MIN_PROBABILITY`."""
    is_label = np.asarray(y, object)[:, None] == np.asarray(classes, object)
    label_probabilities = np.sum(np.asarray(probabilities, float), axis=1, where=is_label)
    return np.maximum(label_probabilities, MIN_PROBABILITY)
