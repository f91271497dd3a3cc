"""The kernel machine of unlimited rank, solved exactly in its dual form.

Under the prior ``N(0, C_1 ⊗ … ⊗ C_D)`` on the full weight tensor, f is a Gaussian process with the
kernel ``Π_d φ_d(x)ᵀ C_d φ_d(x')``, and N rows cost N³ whatever the size of the tensor. Each C_d is
1 on feature 0, the constant, plus a part that is optimised. Input d is irrelevant if that vanishes.

``features`` is one array (D, rows, M), padded with zeros.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy import optimize
from scipy.linalg import blas, lapack

from bttkm.inference.gaussian import NumericalError, solve_gaussian, solve_mean
from bttkm.inference.smoothness import SMOOTHNESS_PRIORS
from bttkm.typing import Array

MAX_EVALUATIONS = 60  # of the evidence, in one optimisation
# The log of the noise variance over the prior variance.
INITIAL_LOG_NOISE = -9.0
LOG_NOISE_BOUNDS = (-33.0, 0.0)
LOG_NOISE_STEP_SIZE = 2.0
FAILURE_LOSS = 1e6  # makes the line search backtrack


@dataclass(frozen=True)
class DualPosterior:
    """The posterior, given N rows' ``features``, every C_d (D, M, M) and noise variances (N,)."""

    features: Array
    covariances: Array
    noise: Array

    def compute_kernel(self, new_features: Array) -> Array:
        """Return the kernel (n, N) between ``new_features`` (D, n, M) and the training rows."""
        factors = zip(new_features @ self.covariances, self.features, strict=True)
        return reduce(np.multiply, (left @ right.T for left, right in factors))

    def solve_coefficients(self, y: Array) -> tuple[Array, Array]:
        """Return ``α = (K + noise)⁻¹ y``, for which E[f] is ``kernel @ α``, and the residuals.

        These are the leave-one-out residuals ``α / diag((K + noise)⁻¹)``.
        """
        alpha, _ = solve_mean(self._compute_noisy_kernel(), y)
        return alpha, alpha / np.square(self._inverse_factor).sum(axis=0)

    def compute_variance(self, new_features: Array) -> Array:
        """Return ``Var[f] = k(x, x) − kᵀ (K + noise)⁻¹ k`` (n,) at ``new_features`` (D, n, M)."""
        kernel = self.compute_kernel(new_features)
        whitened = blas.dtrmm(1.0, self._inverse_factor, kernel.T, lower=True)
        explained_variance = np.einsum("in,in->n", whitened, whitened)
        prior_variance = compute_prior_variance(new_features, self.covariances)
        return np.maximum(prior_variance - explained_variance, 0.0)

    def _compute_noisy_kernel(self) -> Array:
        return _add_noise(self.compute_kernel(self.features), self.noise)

    @cached_property
    def _inverse_factor(self) -> Array:
        """L⁻¹, for the lower Cholesky factor L of ``K + noise``."""
        _, factor = solve_mean(self._compute_noisy_kernel(), self.noise)
        return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


def compute_prior_variance(features: Array, covariances: Array) -> Array:
    """Return ``k(x, x)`` (n,) at ``features`` (D, n, M)."""
    return np.einsum("dnm,dnm->dn", features @ covariances, features).prod(axis=0)


def _add_noise(kernel: Array, noise: Array) -> Array:
    """Add ``noise`` and a bound on the rounding error to the diagonal of ``kernel``, in place."""
    diagonal = kernel.reshape(-1)[:: len(kernel) + 1]
    diagonal += noise + len(kernel) * np.finfo(float).eps * diagonal
    return kernel


class DualPrior(NamedTuple):
    """The hyperparameters of ``SMOOTHNESS_PRIORS[prior_index]``, for features of these ``degrees``.

    ``parameters`` (D k + 1,) has the k hyperparameters of each input, and then the log noise.
    """

    prior_index: int
    parameters: Array
    degrees: Array

    @classmethod
    def initialize(cls, prior_index: int, degrees: Array) -> DualPrior:
        """Return the initial hyperparameters, for which the kernel is of order 1."""
        input_count = len(degrees)
        parameters = np.tile(SMOOTHNESS_PRIORS[prior_index].initial_values, (input_count, 1))
        parameters[:, 0] -= np.log(input_count)
        return cls(prior_index, np.append(parameters, INITIAL_LOG_NOISE), degrees)

    @property
    def input_parameters(self) -> Array:
        """The hyperparameters (D, k) of the inputs."""
        return self.parameters[:-1].reshape(len(self.degrees), -1)

    def optimize_evidence(
        self, features: Array, y: Array, weights: Array
    ) -> tuple[float, DualPrior]:
        """Minimise `compute_loss` by L-BFGS-B from this prior. Return the loss and the optimum."""
        smoothness = SMOOTHNESS_PRIORS[self.prior_index]
        input_count = len(self.degrees)
        step_sizes = np.append(smoothness.step_sizes * input_count, LOG_NOISE_STEP_SIZE)
        bounds = np.array([*smoothness.bounds * input_count, LOG_NOISE_BOUNDS])
        loss_scale = 10.0 / len(y)

        def compute_scaled_loss(steps: Array) -> tuple[float, Array]:
            prior = self._replace(parameters=steps * step_sizes)
            try:
                with np.errstate(over="ignore", invalid="ignore"):
                    loss, gradient = prior.compute_loss(features, y, weights)
            except NumericalError:
                return FAILURE_LOSS, np.zeros_like(steps)
            return loss_scale * loss, loss_scale * step_sizes * gradient

        result = optimize.minimize(
            compute_scaled_loss,
            self.parameters / step_sizes,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds / step_sizes[:, None],
            options={"maxfun": MAX_EVALUATIONS, "maxcor": 30, "ftol": 1e-5},
        )
        return float(result.fun / loss_scale), self._replace(parameters=result.x * step_sizes)

    def compute_loss(self, features: Array, y: Array, weights: Array) -> tuple[float, Array]:
        """Return the negative log evidence plus the pooling penalty, and its gradient (D k + 1,).

        With A = K + noise and the scale of A profiled out, the first is, up to a constant,
        ``(N ln(yᵀ A⁻¹ y) + ln det A) / 2``. The noise variances are proportional to 1/weights.
        """
        row_count = len(y)
        derivatives, covariances = self._compute_covariances()
        input_kernels = features @ covariances @ features.swapaxes(1, 2)
        prefix_products = [np.ones(())]
        for input_kernel in input_kernels:
            prefix_products.append(prefix_products[-1] * input_kernel)
        kernel = prefix_products.pop()
        noise_per_trace = np.exp(self.parameters[-1]) / (weights * row_count)
        noise = noise_per_trace * kernel.trace()
        solution = solve_gaussian(_add_noise(kernel, noise), y)
        alpha = solution.mean
        quadratic_form = alpha @ y + 1e-300

        # Twice the gradient in A, propagated backward through the product of the input kernels.
        adjoint = solution.covariance - np.outer(alpha, alpha * (row_count / quadratic_form))
        noise_gradient = adjoint.diagonal() @ noise
        adjoint.flat[:: row_count + 1] += adjoint.diagonal() @ noise_per_trace
        covariance_gradients = np.empty(covariances.shape)
        for d in reversed(range(len(input_kernels))):
            covariance_gradients[d] = features[d].T @ (adjoint * prefix_products[d]) @ features[d]
            adjoint *= input_kernels[d]

        deviations = self.input_parameters - self.input_parameters.mean(axis=0)
        weighted_deviations = deviations * SMOOTHNESS_PRIORS[self.prior_index].pooling
        penalty = np.vdot(weighted_deviations, self.input_parameters)
        gradient = np.einsum("kdab,dab->dk", derivatives, covariance_gradients)
        gradient += 2.0 * weighted_deviations
        loss = row_count * np.log(quadratic_form) - solution.log_det + penalty
        return 0.5 * float(loss), 0.5 * np.append(gradient, noise_gradient)

    def compute_posterior(self, features: Array, y: Array, weights: Array) -> DualPosterior:
        """Return the posterior, with the kernel and the noise at their maximum-likelihood scale."""
        _, covariances = self._compute_covariances()
        mean_prior_variance = compute_prior_variance(features, covariances).mean()
        noise = np.exp(self.parameters[-1]) * mean_prior_variance / weights
        alpha, _ = DualPosterior(features, covariances, noise).solve_coefficients(y)
        scale = alpha @ y / len(y) + 1e-30
        return DualPosterior(features, covariances * scale ** (1 / len(features)), noise * scale)

    def _compute_covariances(self) -> tuple[Array, Array]:
        """Return the derivatives (k, D, M, M) of every C_d, and the C_d (D, M, M)."""
        smoothness = SMOOTHNESS_PRIORS[self.prior_index]
        derivatives = smoothness.compute_derivatives(self.input_parameters, self.degrees)
        covariances = derivatives[0].copy()
        covariances[:, 0, 0] += 1.0
        return derivatives, covariances
