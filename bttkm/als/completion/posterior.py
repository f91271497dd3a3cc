"""The fitted state of a tensor completion, and the uncertainty that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from bttkm.als.completion.design import CompletionDesign
from bttkm.als.completion.noise import SeparableNoise
from bttkm.als.completion.observations import Measurements, ObservationPattern
from bttkm.als.completion.slices import SlicePrior
from bttkm.als.inputs import check_float_count
from bttkm.als.train_algebra import (
    TensorTrain,
    get_ranks,
    get_tensor_shape,
    has_valid_ranks,
)
from bttkm.als.uncertainty import (
    build_covariance_train,
    compute_exact_variances,
    compute_total_variance,
)
from bttkm.inference.gaussian import invert_blocks
from bttkm.typing import Array


@dataclass(frozen=True)
class CompletionPosterior:
    """The posterior mean and the noise, given the observed entries of ``sample_count`` tensors.

    The uncertainty is that of independent Gaussian slices, each conditional on the means of the
    other cores, times a ``variance_scale`` that matches the total variance of the sampler's draws.
    The slices' covariances take (r r')² floats each, so they are computed from ``pattern`` when
    needed. Only a further fit needs ``measurements``, which a model file omits by default.
    """

    means: TensorTrain
    noise: SeparableNoise
    variance_scale: float
    pattern: ObservationPattern
    measurements: Measurements | None
    sample_count: int

    def insert_empty_slices(
        self, pattern: ObservationPattern, slice_indices: Sequence[Array]
    ) -> CompletionPosterior:
        """Extend this posterior of the slices at ``slice_indices`` to the tensor of ``pattern``.

        An empty slice gets the mean of its core's prior, and a noise factor of 1.
        """
        noise = SeparableNoise.from_variance(self.noise.variance, pattern.shape)
        means = []
        for axis, indices in enumerate(slice_indices):
            nonempty_mean = self.means[axis]
            prior_mean = SlicePrior.estimate_from_core(nonempty_mean).mean.reshape(
                len(nonempty_mean), 1, -1
            )
            mean = prior_mean.repeat(pattern.shape[axis], axis=1)
            mean[:, indices] = nonempty_mean
            means.append(mean)
            noise.factors[axis][indices] = self.noise.factors[axis]
        return replace(self, means=means, noise=noise, pattern=pattern)

    @property
    def noise_variance(self) -> float:
        """The noise variance, averaged over all entries."""
        return self.noise.variance

    def compute_noise_variances(self) -> Array:
        """Return the noise variance of every entry, in the tensor's shape."""
        return self.noise.compute_variances(np.indices(self.pattern.shape, sparse=True))

    def compute_slice_covariances(self) -> list[Array]:
        """Return, for each core, the covariance of each of its slices, (m, r, r', r, r')."""
        design = CompletionDesign(self.pattern.get_indices(), self.pattern.shape)
        ranks = get_ranks(self.means)
        covariance_float_count = sum(mean.size**2 // mean.shape[1] for mean in self.means)
        check_float_count(
            design.estimate_float_count(ranks) + 2 * covariance_float_count,
            f"the slices' covariances at ranks {ranks}",
            "give lower ranks",
        )
        precisions = self.pattern.weights / self.noise.compute_variances(design.indices)
        zero_values = np.zeros_like(precisions)  # the Gram matrices do not depend on the values
        left_interfaces = design.compute_left_interfaces(self.means)
        right_interfaces = design.compute_right_interfaces(self.means)
        covariances = []
        for axis, mean in enumerate(self.means):
            equations = design.compute_normal_equations(
                axis, left_interfaces[axis], right_interfaces[axis], precisions, zero_values
            )
            nonempty_indices = np.unique(design.indices[axis])
            prior = SlicePrior.estimate_from_core(mean[:, nonempty_indices])
            covariance = invert_blocks(prior.add_precision(equations.grams), np.zeros(1))[0]
            covariance[nonempty_indices] *= self.variance_scale
            left_rank, size, right_rank = mean.shape
            covariances.append(covariance.reshape(size, *(left_rank, right_rank) * 2))
        return covariances

    def compute_core_covariances(self) -> list[Array]:
        """Return, for each core, the covariance of every pair of entries, (r, m, r', r, m, r')."""
        return [
            np.einsum("iabcd,ij->aibcjd", covariance, np.eye(len(covariance)))
            for covariance in self.compute_slice_covariances()
        ]

    def compute_entry_variances(self) -> Array:
        """Return the posterior variance of every noise-free entry, in the tensor's shape."""
        return compute_exact_variances(self.means, self.compute_slice_covariances())

    def match_total_variance(self, total_variance: float) -> CompletionPosterior:
        """Raise ``variance_scale`` until the entries' variances sum to ``total_variance``."""
        covariance_sums = [
            covariances.sum(axis=0) for covariances in self.compute_slice_covariances()
        ]

        def compute_excess(scale: float) -> float:
            scaled_sums = [scale * covariance_sum for covariance_sum in covariance_sums]
            return compute_total_variance(self.means, scaled_sums) / total_variance - 1

        initial_total = compute_total_variance(self.means, covariance_sums)
        if initial_total >= total_variance:
            return self
        # The total grows at least linearly with the scale, which brackets the root.
        scale = brentq(
            compute_excess, 1.0, 2 * total_variance / initial_total, rtol=1e-6, maxiter=500
        )
        return replace(self, variance_scale=self.variance_scale * scale)

    def build_covariance_train(self) -> list[Array]:
        """Return the covariance of the noise-free tensor as a TT matrix."""
        return build_covariance_train(self.means, self.compute_core_covariances(), exact=True)

    def has_consistent_shapes(self) -> bool:
        """Return whether the cores form a tensor train with the shape of the noise and the data."""
        noise_shape = tuple(len(factor) for factor in self.noise.factors)
        return (
            has_valid_ranks(self.means)
            and get_tensor_shape(self.means) == self.pattern.shape == noise_shape
            and all(len(array) == len(self.pattern.weights) for array in self.measurements or ())
        )
