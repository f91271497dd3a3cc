"""SP-BTN's structured posterior over CP weights, and its exact ELBO.

The D factors are stacked as one tensor W (D, R, M). Its posterior mean is itself a CP tensor, and
its covariance is diagonal, with a standard deviation that is an outer product of three vectors.
"""

from typing import NamedTuple, Self

import numpy as np

from bttkm.typing import Array


class StructuredPosterior(NamedTuple):
    """``E[W] = Σ_k inputs[d, k] components[r, k] features[m, k]``, and the three log stds."""

    inputs: Array
    components: Array
    features: Array
    log_input_std: Array
    log_component_std: Array
    log_feature_std: Array

    @property
    def mean(self) -> Array:
        """E[W], (D, R, M)."""
        return (self.inputs[:, None] * self.components) @ self.features.T

    @property
    def log_variance(self) -> Array:
        """ln Var[W], (D, R, M)."""
        log_stds = self.log_input_std[:, None] + self.log_component_std
        return 2 * (log_stds[:, :, None] + self.log_feature_std)


class RowFeatures(NamedTuple):
    """The features φ of every input at every row, and their squares, both (D, M, N)."""

    values: Array
    squares: Array

    @classmethod
    def from_values(cls, values: Array) -> Self:
        """Precompute the squares of ``values``."""
        return cls(values, values**2)


def _compute_factor_moments(
    mean: Array, variance: Array, features: RowFeatures
) -> tuple[Array, Array]:
    """Return E[u] and E[u²] (D, R, N) of ``u = W φ``, given W's ``mean`` and ``variance``."""
    dtype = features.values.dtype
    factor_means = mean.astype(dtype) @ features.values
    factor_squares = variance.astype(dtype) @ features.squares
    factor_squares += factor_means**2
    return factor_means, factor_squares


def compute_moments(posterior: StructuredPosterior, features: RowFeatures) -> tuple[Array, Array]:
    """Return E[f] and Var[f], both (N,). The components are independent, so variances add."""
    variance = np.exp(posterior.log_variance)
    factor_means, factor_squares = _compute_factor_moments(posterior.mean, variance, features)
    component_means = factor_means.prod(axis=0)
    component_variances = factor_squares.prod(axis=0) - component_means**2
    return component_means.sum(axis=0), component_variances.sum(axis=0)


def compute_elbo(
    posterior: StructuredPosterior,
    features: RowFeatures,
    y: Array,
    tau: float | None = None,
    tempering: float = 1.0,
) -> tuple[float, StructuredPosterior]:
    """Return the ELBO under a N(0, I) prior, and its gradient in every parameter.

    If the noise precision ``tau`` is None, it is set to its optimum. The log likelihood is
    multiplied by ``tempering``.
    """
    mean = posterior.mean
    log_variance = posterior.log_variance
    variance = np.exp(log_variance)
    factor_means, factor_squares = _compute_factor_moments(mean, variance, features)
    component_means = factor_means.prod(axis=0)
    component_squares = factor_squares.prod(axis=0)
    residuals = component_means.sum(axis=0) - y
    variance_sum = np.maximum(component_squares - component_means**2, 0).sum()
    squared_error = float(residuals @ residuals + variance_sum)
    tau = tau or len(y) / squared_error
    divergence = 0.5 * np.sum(mean**2 + variance - 1 - log_variance)
    log_likelihood = 0.5 * (len(y) * np.log(tau / (2 * np.pi)) - tau * squared_error)

    # Dividing a product by one factor gives the product of the other factors.
    other_squares = component_squares / factor_squares
    nonzero_means = factor_means if factor_means.all() else np.where(factor_means, factor_means, 1)
    factor_gradient = (residuals - component_means) * component_means / nonzero_means
    factor_gradient += other_squares * factor_means
    precision = tempering * tau
    mean_gradient = -precision * (factor_gradient @ features.values.swapaxes(1, 2)) - mean
    curvature = precision * (other_squares @ features.squares.swapaxes(1, 2)) + 1
    log_std_gradient = 1 - variance * curvature
    pair_gradient = mean_gradient @ posterior.features
    pairs = posterior.inputs[:, None] * posterior.components
    gradient = StructuredPosterior(
        inputs=(pair_gradient * posterior.components).sum(axis=1),
        components=(pair_gradient * posterior.inputs[:, None]).sum(axis=0),
        features=mean_gradient.reshape(-1, mean.shape[2]).T @ pairs.reshape(-1, pairs.shape[2]),
        log_input_std=log_std_gradient.sum(axis=(1, 2)),
        log_component_std=log_std_gradient.sum(axis=(0, 2)),
        log_feature_std=log_std_gradient.sum(axis=(0, 1)),
    )
    return tempering * log_likelihood - divergence, gradient
