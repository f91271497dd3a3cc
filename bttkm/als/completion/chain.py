"""The Gibbs sampler of a tensor train, its slice priors and its noise."""

import numpy as np

from bttkm.als.completion.design import CompletionDesign
from bttkm.als.completion.noise import SeparableNoise
from bttkm.als.completion.observations import Observations
from bttkm.als.completion.slices import SlicePrior, sample_slices
from bttkm.als.noise import MIN_RELATIVE_NOISE
from bttkm.als.train_algebra import TensorTrain
from bttkm.typing import Array

INITIAL_NOISE_FRACTION = 0.3  # of the variance of the observed values
MAX_INITIAL_PERTURBATION = 0.3


class GibbsChain:
    """The current ``cores`` and ``noise`` of a chain on ``observations`` with no empty slice.

    The chain starts at rank 1, near the constant tensor of the values' root mean square. Its cores
    vary no more than the values do, or surplus components would absorb the initial error.
    """

    def __init__(self, observations: Observations, rng: np.random.Generator) -> None:
        pattern, measurements = observations
        self.weights = pattern.weights
        self.measurements = measurements
        self.rng = rng
        self.design = CompletionDesign(pattern.get_indices(), pattern.shape)
        mean_square = float(np.square(measurements.values).mean())
        variance = float(measurements.values.var())
        if variance <= MIN_RELATIVE_NOISE**2 * mean_square:  # the values are constant
            variance = mean_square
        relative_std = min(MAX_INITIAL_PERTURBATION, (variance / mean_square) ** 0.5)
        entry = mean_square ** (0.5 / len(pattern.shape))
        self.cores: TensorTrain = [
            entry * rng.normal(1.0, relative_std, (1, size, 1)) for size in pattern.shape
        ]
        mean_weight = float(np.mean(self.weights / measurements.counts))
        self.min_noise_variance = MIN_RELATIVE_NOISE**2 * mean_square * mean_weight
        self.noise = SeparableNoise.from_variance(
            INITIAL_NOISE_FRACTION * variance * mean_weight, pattern.shape
        )

    def compute_precisions(self) -> Array:
        """Return the precision of each observed value under the current noise, (n,)."""
        return self.weights / self.noise.compute_variances(self.design.indices)

    def sample_cores(self) -> Array:
        """Draw each core and its prior from first to last, and return the n fitted entries."""
        design = self.design
        precisions = self.compute_precisions()
        left = np.ones((1, 1))
        for axis, right in enumerate(design.compute_right_interfaces(self.cores)):
            if axis > 0:
                left = design.left_levels[axis].extend_interface(left, self.cores[axis - 1])
            prior = SlicePrior.sample_from_core(self.cores[axis], self.rng)
            equations = design.compute_normal_equations(
                axis, left, right, precisions, self.measurements.values
            )
            left_rank, size, right_rank = self.cores[axis].shape
            slices = sample_slices(equations, prior, self.rng).reshape(size, left_rank, right_rank)
            self.cores[axis] = np.ascontiguousarray(slices.swapaxes(0, 1))
        return design.evaluate_entries(left, self.cores[-1])

    def sample_noise(self, fitted_values: Array, *, is_heteroscedastic: bool) -> None:
        """Draw the noise variance, and its factors if ``is_heteroscedastic``."""
        measurements = self.measurements
        indices = self.design.indices
        squared_errors = self.weights * np.square(measurements.values - fitted_values)
        squared_errors += measurements.scatter + self.min_noise_variance
        measurement_count = int(measurements.counts.sum())
        noise = self.noise.sample_variance(indices, squared_errors, measurement_count, self.rng)
        if is_heteroscedastic:
            noise = noise.sample_factors(indices, squared_errors, measurements.counts, self.rng)
        self.noise = noise
