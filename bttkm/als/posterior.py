"""The fitted state of the recursion over complete tensors."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from bttkm.als.core import CorePosterior
from bttkm.als.misfit import SampleSketch, get_sketch_size
from bttkm.als.train_algebra import (
    TensorTrain,
    contract,
    count_degrees_of_freedom,
    get_tensor_shape,
    has_valid_ranks,
)
from bttkm.als.uncertainty import add_identity, build_covariance_train, compute_entry_variances
from bttkm.typing import Array


@dataclass(frozen=True)
class TensorPosterior:
    """Each core's posterior after ``sample_count`` complete tensors, and the σ² of the latest.

    ``sketch`` measures the misfit. It is None in a model from a file of version 1 or 2.
    """

    cores: list[CorePosterior]
    noise_variance: float
    sample_count: int
    sketch: SampleSketch | None = None

    @property
    def means(self) -> TensorTrain:
        """The tensor train of the cores' means."""
        return [core.mean for core in self.cores]

    def compute_noise_variances(self) -> Array:
        """Return the noise variance of every entry, in the tensor's shape."""
        return np.broadcast_to(self.noise_variance, get_tensor_shape(self.means))

    def compute_core_covariances(self) -> list[Array]:
        """Return, for each core, the covariance of every pair of entries, (r, m, r', r, m, r')."""
        return [core.compute_dense_covariance() for core in self.cores]

    def compute_entry_variances(self) -> Array:
        """Return every noise-free entry's variance: that from the cores, plus the misfit."""
        variances = compute_entry_variances(self.cores)
        return variances + self._estimate_misfit_variance(variances)

    def build_covariance_train(self) -> list[Array]:
        """Return the covariance of the noise-free tensor as a TT matrix, including the misfit."""
        matrix_cores = build_covariance_train(self.means, self.compute_core_covariances())
        misfit_variance = self._estimate_misfit_variance(compute_entry_variances(self.cores))
        return add_identity(matrix_cores, misfit_variance) if misfit_variance else matrix_cores

    def extend_sketch(self, sample: Array, noise_variance: float) -> SampleSketch:
        """Return the sketch of this posterior's samples and the next ``sample``."""
        sketch = self.sketch
        if sketch is None:
            return SampleSketch.from_sample(sample, noise_variance)
        if sketch.count == 1:  # deferred to here, so that a single fit inverts no precision
            total_variance = float(compute_entry_variances(self.cores).sum())
            sketch = replace(sketch, min_parameter_count=total_variance * sketch.weight)
        return sketch.add_sample(sample, noise_variance)

    def has_consistent_shapes(self) -> bool:
        """Return whether the ranks are valid, and the sketch has the size for this tensor."""
        sketch_size = get_sketch_size(prod(get_tensor_shape(self.means)))
        has_valid_sketch = self.sketch is None or len(self.sketch.mean) == sketch_size
        return has_valid_sketch and has_valid_ranks(self.means)

    def _estimate_misfit_variance(self, entry_variances: Array) -> float:
        """Return the variance to add to each of the cores' ``entry_variances``."""
        if self.sketch is None:
            return 0.0
        return self.sketch.estimate_misfit_variance(
            contract(self.means), float(entry_variances.sum()), count_degrees_of_freedom(self.means)
        )
