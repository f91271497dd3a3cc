"""The explanations of one member. These defaults need only its predictions, and so must sample."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from bttkm.explain.chain import TabulatedChain
from bttkm.explain.coalitions import CoalitionPath, ShapleyEstimate
from bttkm.explain.product_sum import ProductSum
from bttkm.explain.queries import (
    Budget,
    GridQuery,
    InputDistribution,
    PairedSample,
    ShapleyQuery,
)
from bttkm.explain.variances import SwapValues
from bttkm.features.marginal import Marginal
from bttkm.features.points import Points
from bttkm.members.base import Member
from bttkm.model.background import BackgroundData
from bttkm.typing import Array

MAX_BLOCK_CELLS = 2**19  # in a table that is predicted at once
CURVE_DRAW_COUNT = 32
CURVE_ROW_COUNT = 8
CENTRING_VALUE_COUNT = 32


class Attribution(NamedTuple):
    """One member's Shapley ``values``, and two variances of them. All are (rows, D)."""

    values: Array
    posterior_variance: Array
    sampling_variance: Array | float = 0.0


@dataclass(frozen=True, eq=False)
class Explainer[M: Member]:
    """Computes the parts of each explanation for the function f of ``member``.

    A subclass overrides the methods for which its member type has a closed form.
    """

    member: M
    budget: Budget

    is_additive: ClassVar[bool] = False  # True if f has no interactions
    has_main_effects: ClassVar[bool] = False  # True if it implements `compute_main_effects`
    has_stored_curves: ClassVar[bool] = False  # True if the member has `compute_effect_curve`

    # Sobol indices

    @property
    def max_prediction_count(self) -> float:
        """The number of points at which one Sobol analysis may evaluate f."""
        return self.budget.max_predictions

    def get_main_effects(self, distribution: InputDistribution) -> list[Array]:
        """Return the cached result of `compute_main_effects`."""
        return distribution.apply_cached(type(self).compute_main_effects, self)

    def compute_main_effects(self, distribution: InputDistribution) -> list[Array]:
        """Return ``E[f | x_j] − E[f]`` (V_j,) for each input, if ``has_main_effects``."""
        raise NotImplementedError

    def has_exact_interactions(self, distribution: InputDistribution) -> bool:
        """Return whether the two ``tabulate`` methods hold all interactions, within the budget."""
        return False

    def tabulate_chains(self, distribution: InputDistribution) -> list[TabulatedChain]:
        """Return the terms of f that are products of matrices."""
        return []

    def tabulate_product_sums(self, distribution: InputDistribution) -> list[ProductSum]:
        """Return the terms of f that are sums of many products."""
        return []

    def evaluate_swaps(self, sample: PairedSample) -> SwapValues:
        """Return f at the pairs of ``sample``, and with each input swapped within a pair."""
        _, pair_count, input_count = sample.table.shape
        swapped = np.empty((2, input_count, pair_count))
        for input_index in range(input_count):
            table = sample.table.copy()
            table[..., input_index] = sample.table[::-1, :, input_index]
            swapped[:, input_index] = self._predict_table(table)
        return SwapValues(self._predict_table(sample.table), swapped)

    # Partial dependence

    def count_affordable_rows(self, query: GridQuery) -> float:
        """Return the number of rows for which `evaluate_grid` stays within the budget."""
        return self.max_prediction_count / query.cell_count

    def evaluate_grid(self, query: GridQuery) -> Array:
        """Return f at each row and cell of ``query``. It broadcasts to (rows, *query.shape)."""
        return self._predict_table(query.build_table()).reshape(-1, *query.shape)

    def average_grid(self, query: GridQuery) -> Array | None:
        """Return the mean of `evaluate_grid` over all rows, or None if that is over the budget."""
        if len(query.background.rows) > self.count_affordable_rows(query):
            return None
        means = [
            np.tensordot(block.background.weights, self.evaluate_grid(block), 1)
            for block in query.blocks
        ]
        return np.broadcast_to(np.sum(means, axis=0), query.shape)

    def compute_curve_moments(
        self, input_index: int, values: Array, background: BackgroundData
    ) -> tuple[Array, Array]:
        """Return the mean and variance of the centred partial dependence at ``values``."""
        if self.has_stored_curves:
            return self.member.compute_effect_curve(input_index, values)
        marginal = background.get_marginal(input_index).subsample(CENTRING_VALUE_COUNT)
        rows = background.subsample(CURVE_ROW_COUNT)
        query = GridQuery(rows, {input_index: np.append(values, marginal.values)})
        points = Points(query.build_table())
        draws = self.member.sample_functions(points, CURVE_DRAW_COUNT, np.random.RandomState(0))
        functions = np.vstack([self.member.predict_mean(points), draws])
        curves = rows.weights @ functions.reshape(len(functions), len(rows.weights), -1)
        centres = curves[:, len(values) :] @ marginal.weights
        curves = curves[:, : len(values)] - centres[:, np.newaxis]
        return curves[0], curves[1:].var(axis=0, ddof=1)

    def compute_curve_correction(
        self, input_index: int, values: Array, marginal: Marginal, background: BackgroundData
    ) -> Array:
        """Return the centred partial dependence over the training rows, less that over background.

        The latter is centred over ``marginal``. A member without training averages returns zeros.
        """
        return np.zeros(len(values))

    # Shapley values

    def compute_shapley_values(
        self, query: ShapleyQuery, draw_count: int, rng: np.random.RandomState
    ) -> Attribution:
        """Return the Shapley values of f, with their variance over ``draw_count`` draws."""
        input_count = query.table.shape[1]
        background = query.background
        max_count = self.budget.max_row_predictions
        if 2**input_count * len(background.rows) <= max_count:
            path = CoalitionPath.enumerate_all(input_count)
        else:
            path = CoalitionPath.sample_cycles(input_count, max_count)
        draw_path = CoalitionPath.sample_cycles(input_count, max_count // (4 * draw_count))
        seed = rng.randint(2**31 - 1)

        def predict_draws(table: Array) -> Array:
            points = Points(table.reshape(-1, input_count))
            draws = self.member.sample_functions(points, draw_count, np.random.RandomState(seed))
            return draws.T.reshape(*table.shape[:-1], draw_count)

        result = np.empty((len(Attribution._fields), *query.table.shape))
        for row_index, row in enumerate(query.table):
            estimate = self._attribute_row(row, background, path)
            draws = predict_draws(_build_path_table(row, background, draw_path))
            variance = _estimate_posterior_variance(draws, draw_path)
            result[:, row_index] = Attribution(
                estimate.values, variance, estimate.sampling_variance
            )
        return Attribution(*result)

    # Suggested design points

    def compute_prior_factors(self, points: Points) -> Array | None:
        """Return factors (rows, D, K) of the product kernel that is f's prior, if it has one."""
        return None

    def get_conditioning_points(self) -> Array | None:
        """Return the encoded rows on which that prior is conditioned."""
        return None

    def _attribute_row(
        self, row: Array, background: BackgroundData, path: CoalitionPath
    ) -> ShapleyEstimate:
        if path.is_exact:
            table = np.where(path.compute_masks()[:, np.newaxis], row, background.rows)
            return path.estimate_values(self._predict_table(table) @ background.weights)
        values = self._predict_table(_build_path_table(row, background, path))
        return _average_path_changes(values, path)

    def _predict_table(self, table: Array) -> Array:
        """Return E[f] (...) at the encoded ``table`` (..., D)."""
        rows = table.reshape(-1, table.shape[-1])
        blocks = np.array_split(rows, 1 + rows.size // MAX_BLOCK_CELLS)
        means = [self.member.predict_mean(Points(block)) for block in blocks]
        return np.concatenate(means).reshape(table.shape[:-1])


def select_weighted_rows(background: BackgroundData, count: int) -> np.ndarray:
    """Return ``count`` sorted row indices, each repeated in proportion to its weight."""
    levels = (np.arange(count) + 0.5) / count
    return np.searchsorted(np.cumsum(background.weights)[:-1], levels)


def _build_path_table(row: Array, background: BackgroundData, path: CoalitionPath) -> Array:
    """Return the points (cycles, 2 D, D) of a sampled path, with one background row per cycle."""
    row_indices = select_weighted_rows(background, path.cycle_count)
    masks = path.compute_masks()[:-1].reshape(path.cycle_count, -1, path.input_count)
    return np.where(masks, row, background.rows[row_indices, np.newaxis])


def _estimate_posterior_variance(draws: Array, path: CoalitionPath) -> Array:
    """Return the variance (D,) of the Shapley values, from f (cycles, 2 D, draws) along ``path``.

    The variance over the draws includes the sampling variance of the path, which is subtracted.
    """
    estimate = _average_path_changes(draws - draws.mean(axis=-1, keepdims=True), path)
    variance = np.mean(estimate.values**2, axis=-1)
    corrected = variance - estimate.sampling_variance.mean(axis=-1)
    return np.maximum(corrected, variance / path.cycle_count)


def _average_path_changes(values: Array, path: CoalitionPath) -> ShapleyEstimate:
    """Return the Shapley values, from f (cycles, 2 D, ...) at the points of `_build_path_table`."""
    changes = np.roll(values, -1, axis=1) - values  # a cycle ends where it starts
    return path.average_changes(changes.reshape(-1, *values.shape[2:]))
