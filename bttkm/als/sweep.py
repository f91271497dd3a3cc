"""The recursion of Menzen, Kok and Batselier (2021): condition on one complete noisy tensor.

Each core in turn is a Bayesian linear regression, with the other cores fixed at their means.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bttkm.als.core import CorePosterior, CoreUpdate, RankAxis
from bttkm.als.train_algebra import (
    compute_right_grams,
    compute_right_interfaces,
    contract,
    factorize_core,
    propagate_gram,
    reverse_core,
)
from bttkm.typing import Array

# A change of basis multiplies a precision's condition number by the square of its own.
MAX_CONDITION_NUMBER = 1e5


class SweepResult(NamedTuple):
    """Each core's posterior, the number of sweeps, and whether the last one met the tolerance."""

    cores: list[CorePosterior]
    sweep_count: int
    converged: bool


def run_sweeps(
    tensor: Array,
    priors: Sequence[CorePosterior],
    initial_means: Sequence[Array],
    noise_variance: float,
    *,
    orthogonalize: bool,
    max_sweeps: int,
    tol: float,
) -> SweepResult:
    """Sweep from ``initial_means`` until the estimate's relative change is below ``tol``.

    Every sweep conditions the unchanged ``priors`` on ``tensor``, so the sample counts once.
    """
    cores = [
        CoreUpdate(prior, mean, noise_variance)
        for prior, mean in zip(priors, initial_means, strict=True)
    ]
    estimate = contract(initial_means)
    sweep_count = 0
    converged = False
    while sweep_count < max_sweeps and not converged:
        previous_estimate = estimate
        _update_cores(tensor, cores, orthogonalize)
        estimate = contract([core.mean for core in cores])
        sweep_count += 1
        change = np.linalg.norm(estimate - previous_estimate)
        converged = bool(change < tol * np.linalg.norm(estimate))
    return SweepResult([core.to_posterior() for core in cores], sweep_count, converged)


def _update_cores(tensor: Array, cores: list[CoreUpdate], orthogonalize: bool) -> None:
    """Update ``cores`` in place from first to last, without forming a design matrix."""
    if orthogonalize:
        for core, neighbor in pairwise(reversed(cores)):
            _orthogonalize_core(core, neighbor, RankAxis.LEFT)
    means = [core.mean for core in cores]
    right_interfaces = compute_right_interfaces(means)
    right_grams = compute_right_grams(means)
    left_gram = np.ones((1, 1))
    projected_tensor = tensor  # contracted with the cores that have been updated
    for index, core in enumerate(cores):
        left_rank, size, right_rank = core.mean.shape
        projected_tensor = projected_tensor.reshape(left_rank * size, -1)
        projection = projected_tensor @ right_interfaces[index + 1]
        core.update_mean(left_gram, right_grams[index + 1], projection.reshape(core.mean.shape))
        if orthogonalize and index + 1 < len(cores):
            _orthogonalize_core(core, cores[index + 1], RankAxis.RIGHT)
        left_gram = propagate_gram(left_gram, core.mean)
        projected_tensor = core.mean.reshape(-1, right_rank).T @ projected_tensor


def _orthogonalize_core(core: CoreUpdate, neighbor: CoreUpdate, axis: RankAxis) -> None:
    """Orthogonalize ``core`` by QR, and move the triangular factor to the ``neighbor`` on ``axis``.

    The tensor and both Gaussians are invariant under this change of basis, so it is skipped if the
    triangular factor's condition number reaches `MAX_CONDITION_NUMBER`.
    """
    is_right = axis is RankAxis.RIGHT
    _, triangular = factorize_core(core.mean if is_right else reverse_core(core.mean))
    singular_values = np.linalg.svdvals(triangular)
    if singular_values[0] < MAX_CONDITION_NUMBER * singular_values[-1]:
        inverse = np.asarray(np.linalg.inv(triangular), dtype=np.float64)
        core.change_basis(axis, inverse.T, triangular.T)
        neighbor.change_basis(RankAxis.LEFT if is_right else RankAxis.RIGHT, triangular, inverse)
