"""The effect of one input that is linear in a basis: ``φ(x) @ w``."""

from collections.abc import Iterable

import numpy as np

from bttkm.features.categorical import LevelBasis
from bttkm.features.design import Basis
from bttkm.features.numeric import NumericBasis
from bttkm.typing import Array


def sum_aperiodic_effects(effects: Iterable[tuple[Basis, Array]], values: Array) -> Array:
    """Sum ``φ(values) @ w`` over the ``(basis, w)`` pairs that are smooth and not periodic."""
    curve = np.zeros(len(values))
    for basis, weights in effects:
        if isinstance(basis, NumericBasis) and not basis.functions.cycle:
            curve += basis.compute_values(values) @ weights
    return curve


def compute_centred_effect(
    basis: Basis, values: Array, feature_means: Array, weight_mean: Array, covariance: Array
) -> tuple[Array, Array]:
    """Return the mean and variance of ``(φ(values) − feature_means) @ w``.

    w has the mean ``weight_mean`` (M,) and the ``covariance`` (M, M), or (M,) if it is diagonal.
    """
    is_diagonal = covariance.ndim == 1
    if isinstance(basis, LevelBasis):  # φ is one-hot, and too large to form
        indicators = basis.compute_features(values)
        variances = covariance if is_diagonal else covariance.diagonal()
        cross_terms = covariance * feature_means if is_diagonal else covariance @ feature_means
        mean = indicators.multiply(weight_mean) - feature_means @ weight_mean
        variance = indicators.multiply(variances - 2.0 * cross_terms) + feature_means @ cross_terms
    else:
        centred = basis.compute_values(values) - feature_means
        projected = centred * covariance if is_diagonal else centred @ covariance
        mean = centred @ weight_mean
        variance = (projected * centred).sum(axis=1)
    return mean, np.maximum(variance, 0.0)
