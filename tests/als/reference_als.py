"""The dense reference of Bayesian ALS: the published equations, with every matrix formed."""

from functools import reduce

import numpy as np
from scipy.linalg import block_diag


def draw_cores(rng, shape, ranks):
    return [rng.normal(size=size) for size in zip(ranks, shape, ranks[1:], strict=False)]


def draw_covariance(rng, size):
    factor = rng.normal(size=(size, size))
    return factor @ factor.T / size + 0.5 * np.eye(size)


def contract_cores(cores):
    return reduce(lambda left, right: np.tensordot(left, right, 1), cores)[0, ..., 0]


def contract_matrix_cores(cores):
    """Return the dense matrix of a TT matrix."""
    matrix = np.ones((1, 1, 1))
    for core in cores:
        matrix = np.einsum("pqa,aijb->piqjb", matrix, core)
        matrix = matrix.reshape(matrix.shape[0] * matrix.shape[1], -1, core.shape[-1])
    assert matrix.shape[2] == 1
    return matrix[..., 0]


def build_design_matrix(cores, axis):
    """Return U, such that ``U @ cores[axis].ravel()`` is the flattened tensor."""
    unit_cores = np.eye(cores[axis].size).reshape(-1, *cores[axis].shape)
    tensors = [contract_cores([*cores[:axis], unit, *cores[axis + 1 :]]) for unit in unit_cores]
    return np.column_stack([tensor.ravel() for tensor in tensors])


def run_bayesian_als(tensor, prior_means, prior_covariances, noise_variance, sweep_count):
    """Return the posterior means and covariances after one sample."""
    means = list(prior_means)
    covariances = list(prior_covariances)
    for axis in list(range(len(means))) * sweep_count:
        design = build_design_matrix(means, axis)
        prior_precision = np.linalg.inv(prior_covariances[axis])
        covariances[axis] = np.linalg.inv(prior_precision + design.T @ design / noise_variance)
        shift = design.T @ tensor.ravel() / noise_variance
        shift += prior_precision @ prior_means[axis].ravel()
        means[axis] = (covariances[axis] @ shift).reshape(means[axis].shape)
    return means, covariances


def run_als(tensor, initial_cores, sweep_count):
    cores = list(initial_cores)
    for axis in list(range(len(cores))) * sweep_count:
        solution = np.linalg.lstsq(build_design_matrix(cores, axis), tensor.ravel())[0]
        cores[axis] = solution.reshape(cores[axis].shape)
    return cores


def apply_unscented_transform(means, covariances, alpha=1e-3, beta=2.0):
    """Return the tensor's mean and covariance from all 2 n + 1 sigma points, with κ = 3 − n."""
    center = np.concatenate([mean.ravel() for mean in means])
    scale = 3 * alpha**2  # n + λ
    steps = np.sqrt(scale) * np.linalg.cholesky(block_diag(*covariances)).T
    split_indices = np.cumsum([mean.size for mean in means])[:-1]

    def evaluate_tensor(point):
        parts = zip(np.split(point, split_indices), means, strict=True)
        return contract_cores([part.reshape(mean.shape) for part, mean in parts]).ravel()

    sigma_points = [center, *(center + steps), *(center - steps)]
    tensors = np.array([evaluate_tensor(point) for point in sigma_points])
    weights = np.full(len(tensors), 0.5 / scale)
    weights[0] = 1 - len(center) / scale
    mean = weights @ tensors
    weights[0] += 1 - alpha**2 + beta
    return mean, (tensors - mean).T * weights @ (tensors - mean)
