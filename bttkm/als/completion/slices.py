"""The hierarchical prior of a core's slices, and their conditional Gaussian distributions."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from bttkm.als.completion.design import NormalEquations
from bttkm.inference.gaussian import solve_mean
from bttkm.typing import Array

# Both guard against rounding error on noise-free data, and are relative to the values they adjust.
DIAGONAL_JITTER = 1e-11
MIN_RELATIVE_VARIANCE = 1e-14
MAX_BATCHED_SIZE = 20  # for larger systems, LAPACK on each slice beats NumPy on the stack


class SlicePrior(NamedTuple):
    """The Gaussian that all slices of a core share: ``mean`` and diagonal ``precision``, (r r',).

    Each precision has a Jeffreys prior, so that an unused component shrinks to zero. The mean has a
    zero-mean prior with the weight of 1/m² slices, which matters only on a short axis.
    """

    mean: Array
    precision: Array

    @classmethod
    def sample_from_core(cls, core: Array, rng: np.random.Generator) -> SlicePrior:
        """Draw the mean and the precision from their Normal-Gamma posterior given ``core``."""
        slice_count = core.shape[1]
        mean, scatter = _compute_slice_moments(core)
        precision = rng.chisquare(slice_count, size=len(mean)) / scatter
        return cls(rng.normal(mean, 1 / np.sqrt(slice_count * precision)), precision)

    @classmethod
    def estimate_from_core(cls, core: Array) -> SlicePrior:
        """Return the predictive distribution of a new slice, from the moments of ``core``."""
        slice_count = core.shape[1]
        mean, scatter = _compute_slice_moments(core)
        return cls(mean, max(1, slice_count - 1) / (1 + 1 / slice_count) / scatter)

    def add_precision(self, grams: Array) -> Array:
        """Add the prior precision to the diagonals of ``grams`` in place, and return them."""
        diagonals = np.einsum("ijj->ij", grams)
        diagonals *= 1 + DIAGONAL_JITTER
        diagonals += self.precision
        return grams


def sample_slices(equations: NormalEquations, prior: SlicePrior, rng: np.random.Generator) -> Array:
    """Draw each slice from ``N(Λ⁻¹ b, Λ⁻¹)``, as (m, r r'). This overwrites ``equations.grams``.

    Λ is the slice's Gram matrix plus the prior precision, and b is its shift plus the prior's.
    """
    precisions = prior.add_precision(equations.grams)
    shifts = equations.shifts + prior.precision * prior.mean
    draws = rng.standard_normal(shifts.shape)
    if shifts.shape[1] <= MAX_BATCHED_SIZE:
        perturbed_shifts = shifts + np.matvec(np.linalg.cholesky(precisions), draws)
        return np.linalg.solve(precisions, perturbed_shifts[:, :, None])[:, :, 0]
    for precision, shift, draw in zip(precisions, shifts, draws, strict=True):
        mean, factor = solve_mean(precision, shift)
        draw[:] = mean + lapack.dtrtrs(factor, draw, lower=True, trans=1)[0]
    return draws


def _compute_slice_moments(core: Array) -> tuple[Array, Array]:
    """Return the posterior mean of the slices of ``core``, and their scatter about it, (r r',)."""
    slice_count = core.shape[1]
    prior_weight = 1 / slice_count**2
    mean = core.sum(axis=1) / (slice_count + prior_weight)
    scatter = np.square(core - mean[:, None]).sum(axis=1) + prior_weight * np.square(mean)
    return mean.ravel(), scatter.ravel() + MIN_RELATIVE_VARIANCE * scatter.mean()
