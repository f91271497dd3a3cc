"""The transform of a numeric basis: principal components, and the features of a missing value."""

import numpy as np

from bttkm.features.function_sets import FunctionSet
from bttkm.features.numeric import Functions, NumericBasis
from bttkm.features.variables import Variable
from bttkm.typing import Array

MOMENT_BINS = 4096  # for the training mean and covariance of the functions


def compute_principal_transform(
    variable: Variable, function_set: FunctionSet, damping: Array | float, feature_count: int
) -> Array:
    """Return the transform (F, M) to the constant and the leading principal components.

    The components are those of the non-constant functions times ``damping`` (F − 1,), over the
    training rows. They have mean 0 and total variance 1, and M is at most ``feature_count``.
    """
    functions, fractions = _evaluate_on_bins(variable, function_set)
    functions = functions[:, 1:]
    means = fractions @ functions
    centred = (functions - means) * damping
    variances, directions = np.linalg.eigh((centred.T * fractions) @ centred)
    numerical_rank = int(np.count_nonzero(variances > 1e-12 * variances[-1]))
    component_count = min(feature_count - 1, len(fractions) - 1, numerical_rank)
    variances = variances[::-1][:component_count]
    directions = directions[:, ::-1][:, :component_count]
    # An eigenvector's sign is arbitrary, so make its largest entry positive.
    largest_indices = np.abs(directions).argmax(axis=0)
    directions = directions * np.sign(directions[largest_indices, np.arange(component_count)])
    loadings = np.reshape(damping, (-1, 1)) * directions / np.sqrt(variances.sum() or 1.0)
    constant = np.eye(len(means) + 1, 1)
    return np.column_stack([constant, np.vstack([-means @ loadings, loadings])])


def make_numeric_basis(variable: Variable, functions: Functions, transform: Array) -> NumericBasis:
    """Return the basis for ``transform`` (F, M), in which a missing value has the mean features.

    If ``variable`` has missing values, the basis gains a feature: twice their centred indicator.
    """
    function_values, fractions = _evaluate_on_bins(variable, functions.function_set)
    mean_features = fractions @ function_values @ transform
    transform = np.vstack([transform, mean_features])
    if variable.missing_weight:
        total_weight = variable.missing_weight + variable.counts.sum()
        missing_fraction = variable.missing_weight / total_weight
        indicator = np.zeros(len(transform))
        indicator[0] = -2.0 * missing_fraction
        indicator[-1] = 2.0 * (1.0 - missing_fraction)
        transform = np.column_stack([transform, indicator])
    return NumericBasis(functions, np.ascontiguousarray(transform))


def _evaluate_on_bins(variable: Variable, function_set: FunctionSet) -> tuple[Array, Array]:
    """Return the functions (bins, F) at the binned values, and each bin's weight fraction."""
    binned = variable._replace(codes=variable.codes[:0]).bin_values(function_set, MOMENT_BINS)
    return function_set.compute_functions(binned.values), binned.counts / binned.counts.sum()
