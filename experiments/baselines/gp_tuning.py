"""Maximum marginal likelihood for a GP with one squared-exponential length scale.

The objective and the optimiser are scikit-learn's. It is faster here because the distances are
computed once, and the gradient needs one triangle of K⁻¹ and no (N, N, 3) array.
"""

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform
from sklearn.gaussian_process import kernels
from sklearn.preprocessing import scale

from bttkm.typing import Array

JITTER = 1e-10  # on the diagonal of K: the default ``alpha`` of GaussianProcessRegressor


def tune_squared_exponential(
    kernel: kernels.Kernel, inputs: Array, targets: Array
) -> kernels.Kernel:
    """Return ``kernel``, which is ``ConstantKernel * RBF + WhiteKernel``, with tuned parameters.

    ``targets`` is (N,) or (N, outputs), and each output is standardised.
    """
    squared_distances = squareform(pdist(inputs, "sqeuclidean"))
    standardised_targets = scale(targets.reshape(len(targets), -1))
    result = minimize(
        compute_loss_and_gradient,
        kernel.theta,
        args=(squared_distances, standardised_targets),
        method="L-BFGS-B",
        jac=True,
        bounds=kernel.bounds,
    )
    return kernel.clone_with_theta(result.x)


def compute_loss_and_gradient(
    log_parameters: Array, squared_distances: Array, targets: Array
) -> tuple[float, Array]:
    """Return ``−ln p(targets)`` for ``targets`` (N, outputs), and its gradient (3,).

    ``log_parameters`` is ``ln(s, ℓ, σ²)`` in ``K = s exp(−squared_distances / 2ℓ²) + σ² I``. With
    ``A = K⁻¹ targets``, each derivative is ``½ tr((outputs K⁻¹ − A Aᵀ) ∂K)``.
    """
    signal_variance, length_scale, noise_variance = np.exp(log_parameters)
    row_count, output_count = targets.shape
    signal = squared_distances * (-0.5 / length_scale**2)
    np.exp(signal, out=signal)
    signal *= signal_variance
    covariance = signal.copy()
    covariance.flat[:: row_count + 1] += noise_variance + JITTER
    cholesky, status = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if status:
        return np.inf, np.zeros(3)
    coefficients = lapack.dpotrs(cholesky, targets, lower=True)[0]
    log_normaliser = np.log(cholesky.diagonal()).sum() + 0.5 * row_count * np.log(2.0 * np.pi)
    loss = 0.5 * np.vdot(targets, coefficients) + output_count * log_normaliser

    inverse = lapack.dpotri(cholesky, lower=True, overwrite_c=True)[0]
    # One triangle of the symmetric matrix, with half its diagonal, gives half of each trace.
    triangle = blas.dsyrk(
        -1.0, coefficients, beta=output_count, c=inverse, lower=True, overwrite_c=True
    ).T
    triangle.flat[:: row_count + 1] *= 0.5
    noise_derivative = noise_variance * triangle.trace()
    triangle *= signal
    length_derivative = np.vdot(triangle, squared_distances) / length_scale**2
    return loss, np.array([triangle.sum(), length_derivative, noise_derivative])
