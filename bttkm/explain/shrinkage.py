"""The errors of an effect that come from shrinkage, and that the members' posteriors omit.

Empirical Bayes fixes each effect's prior variance at its most likely value. For a weak effect that
value is often 0, which also gives a posterior variance of 0, although the likelihood is flat up to
a much larger prior variance. For an effect with K parameters, observed with the total Fisher
information I, the estimate of the prior variance has the standard error ``√(2 K) / I`` near 0.
"""

import numpy as np

from bttkm.features.marginal import Marginal
from bttkm.model.classification import ClassificationModel
from bttkm.model.regression import RegressionModel
from bttkm.typing import Array

INFORMATION_ROW_COUNT = 128
CURVE_DEGREE = 3
PRIOR_STANDARD_ERRORS = 2.0  # a prior variance up to this many cannot be distinguished from 0


def compute_information(model: RegressionModel | ClassificationModel) -> Array:
    """Return the Fisher information (outputs,) of all training rows about a shift of f.

    It is infinite for a model without a noise variance.
    """
    assert model.background
    background = model.background.subsample(INFORMATION_ROW_COUNT)
    variances, _ = model.compute_error_variances(background.rows)
    slopes: Array | float = model.latent_scale
    if model.scale_name == "log":
        slopes = np.exp(model.predict_on_link_scale(background.rows))
    with np.errstate(divide="ignore"):
        row_information = (slopes / np.sqrt(variances)) ** 2 @ background.weights
    return np.where(
        np.isnan(row_information), np.inf, model.background.total_weight * row_information
    )


def compute_min_variance(
    values: Array, marginal: Marginal, is_category: bool, information: float
) -> Array:
    """Return an effect's posterior variance at ``values``, under the largest undetectable prior.

    The effect has one parameter for each level of a category, and is otherwise a polynomial of the
    rank. ``marginal`` is the input's training distribution.
    """
    degrees_of_freedom = max(len(marginal.values) - 1, 1)
    parameter_count = degrees_of_freedom if is_category else min(degrees_of_freedom, CURVE_DEGREE)
    prior_variance = PRIOR_STANDARD_ERRORS * np.sqrt(2.0 * parameter_count)  # in units of 1 / I
    if is_category:
        indices = np.searchsorted(marginal.values, values).clip(max=len(marginal.values) - 1)
        fractions = np.where(marginal.is_in_support(values), marginal.weights[indices], 0.0)
        return (1.0 - fractions).clip(0.0) / (1.0 / prior_variance + fractions) / information
    ranks = np.cumsum(marginal.weights) - 0.5 * marginal.weights
    features = np.polynomial.legendre.legvander(2.0 * ranks - 1.0, parameter_count)[:, 1:]
    features -= marginal.weights @ features
    precision = np.linalg.pinv((features.T * marginal.weights) @ features, hermitian=True)
    leverages = np.vecdot(features @ precision, features).clip(0.0)
    is_present = ~np.isnan(marginal.values)
    if is_present.any():
        interpolated = np.interp(values, marginal.values[is_present], leverages[is_present])
        leverages = np.where(np.isnan(values), leverages[-1], interpolated)
    return leverages / (1.0 / prior_variance + 1.0) / information


def compute_stacking_bias(effect: Array, member_weights: Array) -> Array:
    """Return the part of the members' ``effect`` that is lost if their weights sum to below 1."""
    total_weight = member_weights.sum()
    return effect * max(1.0 - total_weight, 0.0) / (total_weight or 1.0)
