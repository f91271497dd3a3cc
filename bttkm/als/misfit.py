"""The error of the recursion's estimate that the covariances of its cores do not account for.

It has two causes: the part of the tensor that the ranks cannot represent, and the lag of the
recursion, which weights each sample by the cores as they were then. Both show in the distance
between the estimate and the average of the samples, which is measured on a CountSketch.
"""

from dataclasses import dataclass, replace

import numpy as np

from bttkm.typing import Array

MAX_SKETCH_SIZE = 2**14
MIN_ENTRIES_PER_BIN = 4  # so that a model file holds no single entry of a sample
STANDARD_ERROR_COUNT = 3.0


def get_sketch_size(entry_count: int) -> int:
    """Return the number of bins in the sketch of a tensor with ``entry_count`` entries."""
    return max(1, min(MAX_SKETCH_SIZE, entry_count // MIN_ENTRIES_PER_BIN))


def compute_sketch(tensor: Array) -> Array:
    """Sum the entries of ``tensor``, with fixed random signs, into `get_sketch_size` bins.

    The map is linear, and preserves the squared norm in expectation. Model files depend on the
    signs, so they come from the frozen stream of `RandomState`.
    """
    is_negated = np.random.RandomState(0).randint(2, size=tensor.size, dtype=bool)
    bin_count = get_sketch_size(tensor.size)
    padded = np.pad(tensor.ravel(), (0, -tensor.size % bin_count))
    entries = padded[: tensor.size]
    np.negative(entries, out=entries, where=is_negated)
    return padded.reshape(-1, bin_count).sum(axis=0)


@dataclass(frozen=True)
class SampleSketch:
    """Running statistics of the sketches z_s of ``count`` samples, with weights w_s = 1/σ_s².

    ``weight`` is Σ w_s, ``mean`` is Σ w_s z_s / Σ w_s, and ``scatter`` is Σ w_s ‖z_s − mean‖².
    ``min_parameter_count`` is the fit's effective number of parameters after the first of them. It
    cannot fall with more samples, although the recursion's overconfident variances suggest so.
    """

    mean: Array
    weight: float
    scatter: float
    count: int
    min_parameter_count: float = 0.0

    @classmethod
    def from_sample(cls, sample: Array, noise_variance: float) -> SampleSketch:
        """Return the statistics of one ``sample``."""
        return cls(compute_sketch(sample), weight=1 / noise_variance, scatter=0.0, count=1)

    def add_sample(self, sample: Array, noise_variance: float) -> SampleSketch:
        """Return the statistics with one more ``sample``, by West's weighted update."""
        difference = compute_sketch(sample) - self.mean
        weight = self.weight + 1 / noise_variance
        fraction = 1 / noise_variance / weight
        scatter = self.scatter + fraction * self.weight * float(difference @ difference)
        mean = self.mean + fraction * difference
        return replace(self, mean=mean, weight=weight, scatter=scatter, count=self.count + 1)

    def estimate_misfit_variance(self, estimate: Array, total_variance: float, dof: int) -> float:
        """Return the mean squared error per entry of ``estimate`` beyond its posterior variance.

        ``total_variance`` is the sum of the N entries' posterior variances, and ``dof`` the degrees
        of freedom of the tensor train. Without misfit, the squared distance from the samples'
        average is that average's squared noise times ``1 − p/N``, for p effective parameters. The
        noise is measured by the scatter, so a wrong σ² is not taken for misfit; this needs two
        samples. The excess distance is reduced where its sampling error alone could exceed
        ``total_variance``.
        """
        if self.count < 2:
            return 0.0
        squared_noise = self.scatter / (self.count - 1) / self.weight
        parameter_count = min(dof, max(self.min_parameter_count, total_variance * self.weight))
        expected_distance = squared_noise * (1 - parameter_count / estimate.size)
        distance = float(np.square(self.mean - compute_sketch(estimate)).sum())
        relative_error = np.sqrt(2 / len(self.mean) * self.count / (self.count - 1))
        margin = STANDARD_ERROR_COUNT * relative_error * expected_distance - total_variance
        return max(0.0, distance - expected_distance - max(0.0, margin)) / estimate.size
