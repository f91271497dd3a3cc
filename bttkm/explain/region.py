"""The region of the inputs in which design points are suggested."""

from dataclasses import dataclass, field

import numpy as np

from bttkm.features.marginal import Marginal
from bttkm.typing import Array

BOUNDARY_MARGIN = 0.15  # of a range, beyond each end, so that candidates also fall on the boundary


@dataclass(frozen=True)
class Region:
    """The allowed values of each of D inputs.

    Attributes
    ----------
    marginals : list of Marginal
        An input is continuous between its ``limits``. Without them, it takes its ``values``.
    steps : ndarray of shape (D,)
        A continuous input is rounded to a multiple of its step, unless that is 0.
    distributions : dict
        The distribution of each input that is not uniform over the region.
    """

    marginals: list[Marginal]
    steps: Array
    distributions: dict[int, Marginal] = field(default_factory=dict)

    @property
    def widths(self) -> Array:
        """The length (D,) of each continuous input's range, and 0 for a discrete input."""
        return np.array([np.ptp(marginal.limits or 0.0) for marginal in self.marginals])

    def map_unit_points(self, unit_points: Array) -> Array:
        """Return the encoded rows (n, D) at ``unit_points`` (n, D) of the unit cube."""
        table = np.empty(unit_points.shape)
        for j, marginal in enumerate(self.marginals):
            fractions = unit_points[:, j]
            if marginal.limits:
                low, high = marginal.limits
                values = low * (1.0 - fractions) + high * fractions
                if step := self.steps[j]:
                    values = np.round(values / step) * step
                table[:, j] = np.clip(values, low, high)
            else:
                table[:, j] = marginal.values[marginal.find_quantile_indices(fractions)]
        return table

    def sample_unit_points(self, count: int, rng: np.random.RandomState) -> Array:
        """Return ``count`` points of the unit cube, or one for each point of a smaller region."""
        value_counts = np.array([len(marginal.values) for marginal in self.marginals])
        is_continuous = np.array([bool(marginal.limits) for marginal in self.marginals])
        if not is_continuous.any() and np.log(value_counts).sum() <= np.log(count):
            cells = np.indices(value_counts.tolist()).reshape(len(value_counts), -1).T
            return (cells + 0.5) / value_counts
        margins = np.where(is_continuous, BOUNDARY_MARGIN, 0.0) * rng.exponential(size=(count, 1))
        return np.clip(rng.uniform(-margins, 1.0 + margins), 0.0, 1.0)

    def sample_rows(self, count: int, rng: np.random.RandomState) -> Array:
        """Return ``count`` encoded rows, which follow ``distributions`` or else are uniform."""
        unit_points = rng.uniform(size=(count, len(self.marginals)))
        table = self.map_unit_points(unit_points)
        for j, marginal in self.distributions.items():
            table[:, j] = marginal.values[marginal.find_quantile_indices(unit_points[:, j])]
        return table
