"""The sufficient statistics of the observed entries of one or more samples of a tensor.

An entry has one measurement y_s from each sample that observes it. The weight w_s of a measurement
is its precision relative to that of the latest sample.
"""

from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np

from bttkm.typing import Array


@dataclass(frozen=True)
class ObservationPattern:
    """Which n entries of a tensor of this ``shape`` are observed, and with what ``weights`` Σ w_s.

    ``flat_indices`` (n,) are increasing and in C order.
    """

    shape: tuple[int, ...]
    flat_indices: Array
    weights: Array

    def get_indices(self) -> tuple[Array, ...]:
        """Return the entries' indices along each axis: D arrays of shape (n,)."""
        return np.unravel_index(self.flat_indices, self.shape)

    def has_consistent_shapes(self) -> bool:
        """Return whether each entry has a weight, and the indices increase within the tensor."""
        return (
            len(self.flat_indices) == len(self.weights) > 0
            and bool(np.all(np.diff(self.flat_indices, prepend=-1) > 0))
            and int(self.flat_indices[-1]) < prod(self.shape)
        )


class Measurements(NamedTuple):
    """Per entry: ``values`` Σ w_s y_s / Σ w_s, ``counts``, ``scatter`` Σ w_s (y_s − value)²."""

    values: Array
    counts: Array
    scatter: Array


class Observations(NamedTuple):
    """The observed entries' ``pattern`` and their ``measurements``, in the same order."""

    pattern: ObservationPattern
    measurements: Measurements

    @classmethod
    def from_tensor(cls, tensor: Array) -> Observations:
        """Collect the entries of ``tensor`` that are not NaN."""
        flat_indices = np.flatnonzero(~np.isnan(tensor))
        entry_count = len(flat_indices)
        measurements = Measurements(
            values=tensor.ravel()[flat_indices],
            counts=np.ones(entry_count, dtype=np.int64),
            scatter=np.zeros(entry_count),
        )
        return cls(
            ObservationPattern(tensor.shape, flat_indices, np.ones(entry_count)), measurements
        )

    def add_sample(self, tensor: Array, noise_ratio: float) -> Observations:
        """Pool these measurements with ``tensor``, which has ``noise_ratio`` times their σ²."""
        new = Observations.from_tensor(tensor)
        flat_indices, entry_indices = np.unique_inverse(
            np.concatenate([self.pattern.flat_indices, new.pattern.flat_indices])
        )
        old_scatter = noise_ratio * self.measurements.scatter
        all_weights = np.concatenate([noise_ratio * self.pattern.weights, new.pattern.weights])
        all_values = np.concatenate([self.measurements.values, new.measurements.values])
        all_counts = np.concatenate([self.measurements.counts, new.measurements.counts])
        all_scatter = np.concatenate([old_scatter, new.measurements.scatter])
        weights = np.bincount(entry_indices, all_weights)
        values = np.bincount(entry_indices, all_weights * all_values) / weights
        all_scatter += all_weights * np.square(all_values - values[entry_indices])
        measurements = Measurements(
            values=values,
            counts=np.bincount(entry_indices, all_counts).astype(np.int64),
            scatter=np.bincount(entry_indices, all_scatter),
        )
        return Observations(ObservationPattern(tensor.shape, flat_indices, weights), measurements)

    def drop_empty_slices(self) -> tuple[Observations, list[Array]]:
        """Return the observations of the subtensor with no empty slice, and its slices' indices."""
        axes = [np.unique_inverse(indices) for indices in self.pattern.get_indices()]
        shape = tuple(len(axis.values) for axis in axes)
        flat_indices = np.ravel_multi_index(tuple(axis.inverse_indices for axis in axes), shape)
        pattern = replace(self.pattern, shape=shape, flat_indices=flat_indices)
        return Observations(pattern, self.measurements), [axis.values for axis in axes]
