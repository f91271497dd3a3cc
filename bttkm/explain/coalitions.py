"""Shapley values from the value v(S) of coalitions S of inputs.

The coalitions are visited along a path that starts at the empty set and adds or removes one input
at each step, so that a caller can update its state instead of recomputing it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import comb

from bttkm.typing import Array

MIN_PERMUTATION_COUNT = 4  # for an estimate of the sampling variance


class ShapleyEstimate(NamedTuple):
    """Shapley ``values`` (D, ...), and the variance of their sampling error."""

    values: Array
    sampling_variance: Array


@dataclass(frozen=True)
class CoalitionPath:
    """The input that is toggled at each of ``steps``.

    An exact path is a Gray code through all 2^D coalitions. A sampled path adds the inputs in a
    random order and removes them in the same order, which visits the reversed permutation too. Each
    such antithetic cycle is exact for interactions of up to two inputs.
    """

    input_count: int
    steps: np.ndarray
    is_exact: bool

    @classmethod
    def enumerate_all(cls, input_count: int) -> CoalitionPath:
        """Return the exact path."""
        steps = [(number & -number).bit_length() - 1 for number in range(1, 2**input_count)]
        return cls(input_count, np.array(steps), True)

    @classmethod
    def sample_cycles(cls, input_count: int, max_step_count: int) -> CoalitionPath:
        """Return a reproducible path of at least `MIN_PERMUTATION_COUNT` cycles."""
        cycle_count = max(max_step_count // (2 * input_count), MIN_PERMUTATION_COUNT)
        orders = np.tile(np.arange(input_count), (cycle_count, 1))
        orders = np.random.default_rng(0).permuted(orders, axis=1)
        return cls(input_count, np.tile(orders, 2).ravel(), False)

    @property
    def cycle_count(self) -> int:
        """The number of cycles of a sampled path."""
        return len(self.steps) // (2 * self.input_count)

    def compute_masks(self) -> np.ndarray:
        """Return the inputs in each coalition, (steps + 1, D). The first coalition is empty."""
        is_toggled = np.append(-1, self.steps)[:, np.newaxis] == np.arange(self.input_count)
        return np.logical_xor.accumulate(is_toggled, axis=0)

    def iter_steps(self) -> Iterator[tuple[int, bool]]:
        """Yield each step's input, and whether it is added."""
        is_present = [False] * self.input_count
        for input_index in self.steps.tolist():
            is_present[input_index] = not is_present[input_index]
            yield input_index, is_present[input_index]

    def estimate_values(self, coalition_values: Array) -> ShapleyEstimate:
        """Return the Shapley values, from v (steps + 1, ...) at each coalition of the path."""
        if not self.is_exact:
            changes = np.diff(coalition_values, axis=0)
            return self.average_changes(changes)
        masks = self.compute_masks()
        other_counts = masks.sum(axis=1, keepdims=True) - masks
        weights = np.where(masks, 1.0, -1.0) / comb(self.input_count - 1, other_counts)
        values = np.tensordot(weights.T / self.input_count, coalition_values, 1)
        return ShapleyEstimate(values, np.zeros_like(values))

    def average_changes(self, changes: Array) -> ShapleyEstimate:
        """Return the Shapley values, from the change of v (steps, ...) along a sampled path."""
        shape = (self.cycle_count, 2, self.input_count)
        changes = changes.reshape(*shape, *changes.shape[1:])
        contributions = 0.5 * (changes[:, 0] - changes[:, 1])
        positions = np.argsort(self.steps.reshape(shape)[:, 0], axis=1)
        contributions = contributions[np.arange(self.cycle_count)[:, np.newaxis], positions]
        variance = contributions.var(axis=0, ddof=1) / self.cycle_count
        return ShapleyEstimate(contributions.mean(axis=0), variance)
