"""Explanations of a Gibbs-sampled network: the mean of S chains, evaluated in batches of draws."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from bttkm.explain.chain import iter_interfaces
from bttkm.explain.chain_shapley import integrate_against_mean, integrate_shapley_values
from bttkm.explain.explainers.base import Attribution, Explainer, select_weighted_rows
from bttkm.explain.explainers.network import NetworkExplainer
from bttkm.explain.queries import GridQuery, InputDistribution, ShapleyQuery
from bttkm.members.network.model import FittedNetwork
from bttkm.members.network.sampled import SampledNetwork
from bttkm.typing import Array

DRAWS_PER_PREDICTION = 20  # the divisor of the prediction budget is S over this
PREDICTIONS_PER_GRID_ROW = 64  # that take as long as one background row on a whole grid
MAX_BATCH_ENTRIES = 2**20  # in the matrices of all cores, over the rows and draws of one batch
MAX_SHAPLEY_PAIR_COUNT = 800  # of a draw and a background row


class SampledExplainer(Explainer[SampledNetwork]):
    """Main effects are exact. Interactions and background rows are sampled above the budget."""

    has_main_effects = True
    has_stored_curves = True

    @property
    def max_prediction_count(self) -> float:
        return self.budget.max_predictions / max(self.member.draw_count / DRAWS_PER_PREDICTION, 1.0)

    def compute_main_effects(self, distribution: InputDistribution) -> list[Array]:
        inputs = self._network_explainer.input_indices
        points = distribution.marginal_points
        effects = [np.zeros(count) for count in distribution.value_counts]
        for _, core_weights in self._iter_batches(max(distribution.value_counts)):
            matrices = self._network_explainer.compute_matrices(points, core_weights)
            means = [
                np.tensordot(distribution.weights[j], matrix, 1)
                for j, matrix in zip(inputs, matrices, strict=True)
            ]
            for j, matrix, (left, right) in zip(
                inputs, matrices, iter_interfaces(means), strict=True
            ):
                effects[j] += np.tensordot(matrix, np.einsum("sa,sb->sab", left, right), 3)
        pairs = zip(effects, distribution.weights, strict=True)
        return [(effect - weights @ effect) / self.member.draw_count for effect, weights in pairs]

    def count_affordable_rows(self, query: GridQuery) -> float:
        return self.max_prediction_count / PREDICTIONS_PER_GRID_ROW

    def evaluate_grid(self, query: GridQuery) -> Array:
        row_count = max(len(query.background.rows), *query.shape)
        total = sum(
            self._network_explainer.sum_draws_on_grid(query, core_weights)
            for _, core_weights in self._iter_batches(row_count)
        )
        return self.member.offset + np.divide(total, self.member.draw_count)

    def average_grid(self, query: GridQuery) -> Array | None:
        """For an input with one core, the stored curve is the mean over the training rows."""
        (input_index, values), *other_grids = query.grids.items()
        core_count = sum(core.input_index == input_index for core in self.member.cores)
        if other_grids or core_count > 1:
            return super().average_grid(query)
        return self.member.compute_effect_curve(input_index, values)[0]

    def compute_shapley_values(
        self, query: ShapleyQuery, draw_count: int, rng: np.random.RandomState
    ) -> Attribution:
        """Average the exact values of every draw, each against its part of the background.

        For the variance over the draws, each input's mean matrix replaces the background rows.
        """
        explainer = self._network_explainer
        row_count, input_count = query.table.shape
        background = query.background
        row_indices, row_weights = self._assign_background_rows(query, rng)
        draws = []
        approximate_draws = []
        for batch, core_weights in self._iter_batches(row_count + len(background.rows)):
            at_rows = explainer.compute_matrices([query.points] * input_count, core_weights)
            at_background = explainer.compute_matrices(
                [query.background_points] * input_count, core_weights
            )
            draw_indices = np.arange(len(core_weights[0]))[:, np.newaxis]
            draws.append(
                integrate_shapley_values(
                    [matrix.swapaxes(0, 1) for matrix in at_rows],
                    [matrix[row_indices[batch], draw_indices] for matrix in at_background],
                    row_weights,
                )
            )
            approximate_draws.append(
                integrate_against_mean(at_rows, at_background, background.weights)
            )
        values = np.zeros(query.table.shape)
        variances = np.zeros(query.table.shape)
        values[:, explainer.input_indices] = np.concatenate(draws).mean(axis=0)
        variances[:, explainer.input_indices] = np.concatenate(approximate_draws).var(axis=0)
        return Attribution(values, variances)

    @cached_property
    def _network_explainer(self) -> NetworkExplainer:
        """The explainer of the first draw, which has the bases and ranks of every draw."""
        member = self.member
        cores = [core.get_draw(0) for core in member.cores]
        return NetworkExplainer(FittedNetwork(member.network, cores, member.offset), self.budget)

    def _iter_batches(self, row_count: int) -> Iterator[tuple[slice, list[Array]]]:
        """Yield consecutive draws with each core's weights, to evaluate at ``row_count`` rows."""
        cores = self.member.cores
        entry_count = sum(max(core.weights.shape[1:-1]) ** 2 for core in cores)
        batch_size = 1 + MAX_BATCH_ENTRIES // (entry_count * row_count)
        for start in range(0, self.member.draw_count, batch_size):
            batch = slice(start, start + batch_size)
            yield batch, [core.weights[batch].astype(float) for core in cores]

    def _assign_background_rows(
        self, query: ShapleyQuery, rng: np.random.RandomState
    ) -> tuple[np.ndarray, Array]:
        """Return the indices (S, n) of each draw's background rows, and their weights (n,).

        Above `MAX_SHAPLEY_PAIR_COUNT`, the rows are divided among the draws at random. All rows are
        still used, so the error is only the interaction of a draw with its rows.
        """
        weights = query.background.weights
        draw_count = self.member.draw_count
        if draw_count * len(weights) <= MAX_SHAPLEY_PAIR_COUNT:
            return np.tile(np.arange(len(weights)), (draw_count, 1)), weights
        count = math.ceil(max(MAX_SHAPLEY_PAIR_COUNT, len(weights)) / draw_count)
        row_indices = rng.permutation(select_weighted_rows(query.background, draw_count * count))
        return row_indices.reshape(draw_count, count), np.full(count, 1.0 / count)
