"""The prior covariances C_d of one input's features, for `bttkm.inference.dual`.

``degrees`` (D, M) has the degree of each feature that is a Legendre polynomial of mean square 1,
and −1 for any other feature.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from bttkm.typing import Array

MIN_LOG_VARIANCE = -80.0  # arithmetic on denormal numbers is slow


class SmoothnessPrior(NamedTuple):
    """A prior with k hyperparameters per input, the first of which is the log variance.

    Attributes
    ----------
    compute_derivatives : callable
        Maps ``(parameters (D, k), degrees)`` to the derivatives (k, D, M, M) of each C_d. The
        derivative in the log variance is also C_d without its constant term.
    initial_values, bounds : k values, and k pairs
    pooling : k values
        The precisions that shrink each input's hyperparameters toward their mean over the inputs.
    step_sizes : k values
        Steps in the hyperparameters that change the evidence about equally.
    """

    compute_derivatives: Callable[[Array, Array], Array]
    initial_values: tuple[float, ...]
    bounds: list[tuple[float, float]]
    pooling: tuple[float, ...]
    step_sizes: tuple[float, ...]


def compute_decay_derivatives(parameters: Array, degrees: Array) -> Array:
    """Differentiate a diagonal C with ``ln C_mm = θ₀ − θ₁ s − θ₂ s² / 4``, for s = degree − 1."""
    steps = np.maximum(degrees - 1.0, 0.0)
    coefficients = np.array([np.ones(steps.shape), -steps, -0.25 * steps**2])
    log_variances = np.einsum("dk,kdm->dm", parameters, coefficients)
    variances = np.where(degrees == 0, 0.0, np.exp(log_variances.clip(MIN_LOG_VARIANCE)))
    return (coefficients * variances)[..., None] * np.eye(steps.shape[1])


def compute_stationary_derivatives(parameters: Array, degrees: Array) -> Array:
    """Differentiate the C of a squared exponential kernel with variance e^θ₀ and length e^θ₁.

    A feature that is not a polynomial has an independent weight of variance e^θ₀.
    """
    squared_distances, projection = _build_quadrature(degrees.shape[1] - 1)
    scaled_distances = squared_distances * np.exp(-2.0 * parameters[:, 1, None, None])
    kernels = np.exp(-0.5 * scaled_distances)
    is_polynomial = (degrees >= 0)[..., None]
    projections = np.where(is_polynomial, projection[degrees], 0.0)
    kernel_derivatives = np.array([kernels, kernels * scaled_distances])
    derivatives = projections @ kernel_derivatives @ projections.swapaxes(1, 2)
    derivatives[0] += np.where(is_polynomial, 0.0, np.eye(degrees.shape[1]))
    return np.exp(parameters[:, 0, None, None]) * derivatives


@cache
def _build_quadrature(degree: int) -> tuple[Array, Array]:
    """Return the squared distances (Q, Q) between Gauss–Legendre nodes on [0, 1], and a projection.

    The projection (degree + 1, Q) maps values at the nodes to orthonormal Legendre coefficients.
    """
    nodes, weights = legendre.leggauss(2 * degree + 2)
    normalisers = np.sqrt(2.0 * np.arange(degree + 1) + 1.0)
    projection = normalisers[:, None] * legendre.legvander(nodes, degree).T * weights / 2.0
    return np.subtract.outer(nodes, nodes) ** 2 / 4.0, projection


SMOOTHNESS_PRIORS = (
    SmoothnessPrior(  # for a function that is nearly a polynomial of low degree
        compute_decay_derivatives,
        initial_values=(-1.0, 1.0, 0.05),
        bounds=[(-30, 8), (-4, 12), (0, 4)],
        pooling=(0.1, 0.5, 2),
        step_sizes=(1, 0.5, 0.17),
    ),
    SmoothnessPrior(  # for a function with local structure
        compute_stationary_derivatives,
        initial_values=(-1.0, -1.0),
        bounds=[(-30, 12), (-2.6, 1.5)],
        pooling=(0.1, 1),
        step_sizes=(1, 0.25),
    ),
)
