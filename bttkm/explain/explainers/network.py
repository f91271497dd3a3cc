"""Exact explanations of a tensor network, as a chain of one matrix for each input."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import groupby

import numpy as np

from bttkm.explain.chain import TabulatedChain, iter_interfaces, sum_chains_on_grid
from bttkm.explain.chain_shapley import integrate_against_mean, integrate_shapley_values
from bttkm.explain.explainers.base import Attribution, Explainer
from bttkm.explain.queries import (
    Budget,
    GridQuery,
    InputDistribution,
    PairedSample,
    ShapleyQuery,
)
from bttkm.explain.variances import SwapValues
from bttkm.features.marginal import Marginal
from bttkm.features.points import Points, make_column_points
from bttkm.inference.evaluate import iter_environments
from bttkm.members.exact.model import ExactTensorTrain
from bttkm.members.network.model import FittedNetwork
from bttkm.model.background import BackgroundData
from bttkm.typing import Array

SWAP_BLOCK_SIZE = 512


class NetworkExplainer[M: FittedNetwork](Explainer[M]):
    """``f(x) = offset + Π_j W_j(x_j)``, over the network's inputs in the order of its cores."""

    has_main_effects = True
    has_stored_curves = True
    max_prediction_count = np.inf

    @classmethod
    def from_network(cls, member: M, budget: Budget) -> Explainer:
        """Fall back on sampling if an input has non-adjacent cores, as in files of version 1."""
        explainer = cls(member, budget)
        is_chain = len(set(explainer.input_indices)) == len(explainer.input_indices)
        return explainer if is_chain else Explainer(member, budget)

    @cached_property
    def input_indices(self) -> list[int]:
        """The input of each matrix."""
        return [index for index, _ in groupby(core.input_index for core in self.member.cores)]

    def compute_matrices(
        self, points: Sequence[Points], core_weights: list[Array] | None = None
    ) -> list[Array]:
        """Return W_j (rows, R, R') at ``points[j]``, for each j of ``input_indices``.

        The cores of one input are multiplied, and the vectors of a CP network become diagonal
        matrices. The first matrix has one row, and the last has one column. With ``core_weights``
        (draws, *ranks, M) for each core, the result is (rows, draws, R, R').
        """
        cores = self.member.cores
        core_weights = core_weights or [core.core.mean for core in cores]
        matrices = []
        for core, weights in zip(cores, core_weights, strict=True):
            matrix = points[core.input_index].compute_matrices(
                core.input_index, core.basis, weights
            )
            if core.core.mean.ndim == 2:
                matrix = matrix[..., np.newaxis] * np.eye(matrix.shape[-1])
            matrices.append(matrix)
        matrices[0] = matrices[0].sum(axis=-2, keepdims=True)
        matrices[-1] = matrices[-1].sum(axis=-1, keepdims=True)
        groups = groupby(zip(cores, matrices, strict=True), lambda pair: pair[0].input_index)
        return [reduce(np.matmul, (matrix for _, matrix in group)) for _, group in groups]

    def compute_main_effects(self, distribution: InputDistribution) -> list[Array]:
        return self._get_chain(distribution).compute_main_effects()

    def has_exact_interactions(self, distribution: InputDistribution) -> bool:
        return True

    def tabulate_chains(self, distribution: InputDistribution) -> list[TabulatedChain]:
        return [self._get_chain(distribution)]

    def evaluate_swaps(self, sample: PairedSample) -> SwapValues:
        """The interfaces on both sides of each matrix give all swaps in one pass."""
        tables = self._get_chain(sample.distribution).matrices
        input_count, _, pair_count = sample.indices.shape
        original = np.empty((2, pair_count))
        swapped = np.empty((2, input_count, pair_count))
        for start in range(0, pair_count, SWAP_BLOCK_SIZE):
            rows = slice(start, start + SWAP_BLOCK_SIZE)
            matrices = [
                table.take(sample.indices[j, :, rows], axis=0) for j, table in tables.items()
            ]
            for j, matrix, (left, right) in zip(
                tables, matrices, iter_interfaces(matrices), strict=True
            ):
                if matrix is matrices[0]:
                    original[:, rows] = np.einsum("snb,snb->sn", matrix[:, :, 0], right)
                    swapped[:, :, rows] = original[:, np.newaxis, rows]
                product = np.einsum("snab,snb->sna", matrix[::-1], right)
                swapped[:, j, rows] = np.einsum("sna,sna->sn", left, product)
        return SwapValues(original, swapped).transform_linearly(offset=self.member.offset)

    def evaluate_grid(self, query: GridQuery) -> Array:
        core_weights = [core.core.mean[np.newaxis] for core in self.member.cores]
        return self.member.offset + self.sum_draws_on_grid(query, core_weights)

    def sum_draws_on_grid(self, query: GridQuery, core_weights: list[Array]) -> Array:
        """Return `evaluate_grid` without the offset, summed over the draws in ``core_weights``."""
        table = query.background.rows
        input_count = table.shape[1]
        grid_points = [
            make_column_points(query.grids.get(j, table[:1, j]), j) for j in range(input_count)
        ]
        at_rows = self.compute_matrices([Points(table)] * input_count, core_weights)
        on_grid = self.compute_matrices(grid_points, core_weights)
        inputs = self.input_indices
        grid_inputs = [j for j in inputs if j in query.grids]
        grid_matrices = {inputs.index(j): on_grid[inputs.index(j)] for j in grid_inputs}
        values = sum_chains_on_grid(at_rows, grid_matrices)
        if len(grid_inputs) == 2 and grid_inputs != list(query.grids):
            values = values.swapaxes(1, 2)
        absent_axes = tuple(axis for axis, j in enumerate(query.grids, 1) if j not in inputs)
        return np.expand_dims(values, absent_axes)

    def compute_curve_correction(
        self, input_index: int, values: Array, marginal: Marginal, background: BackgroundData
    ) -> Array:
        """A core's mean environment over the training rows gives its partial dependence exactly."""
        network = self._average_environments(background)
        centre = marginal.weights @ network.compute_effect_curve(input_index, marginal.values)[0]
        if not background.sampled:  # the training rows themselves, which the cores saw binned
            return np.full(len(values), centre)
        training_curve, _ = self.member.compute_effect_curve(input_index, values)
        background_curve, _ = network.compute_effect_curve(input_index, values)
        return training_curve - background_curve + centre

    def compute_shapley_values(
        self, query: ShapleyQuery, draw_count: int, rng: np.random.RandomState
    ) -> Attribution:
        """For the variance over draws, each input's mean matrix replaces the background rows."""
        input_count = query.table.shape[1]
        points = [query.points] * input_count
        background_points = [query.background_points] * input_count
        weights = query.background.weights

        values = np.zeros(query.table.shape)
        values[:, self.input_indices] = integrate_shapley_values(
            [matrix[np.newaxis] for matrix in self.compute_matrices(points)],
            [matrix[np.newaxis] for matrix in self.compute_matrices(background_points)],
            weights,
        )[0]

        core_weights = [
            np.concatenate([core.core.mean[np.newaxis], core.core.sample_weights(draw_count, rng)])
            for core in self.member.cores
        ]
        draws = integrate_against_mean(
            self.compute_matrices(points, core_weights),
            self.compute_matrices(background_points, core_weights),
            weights,
        )
        variances = np.zeros(query.table.shape)
        variances[:, self.input_indices] = np.square(draws[1:] - draws[0]).mean(axis=0)
        return Attribution(values, variances)

    def _get_chain(self, distribution: InputDistribution) -> TabulatedChain:
        return distribution.apply_cached(NetworkExplainer._tabulate_chain, self)

    def _tabulate_chain(self, distribution: InputDistribution) -> TabulatedChain:
        points = distribution.marginal_points
        matrices = dict(zip(self.input_indices, self.compute_matrices(points), strict=True))
        return TabulatedChain(matrices, distribution.weights)

    def _average_environments(self, background: BackgroundData) -> FittedNetwork:
        """Return the network with each core's mean environment taken over ``background``."""
        points = Points(background.rows)
        cores = self.member.cores
        matrices = [
            points.compute_matrices(core.input_index, core.basis, core.core.mean) for core in cores
        ]
        environments = iter_environments(self.member.network, matrices)
        averaged_cores = [
            replace(core, mean_environment=background.weights @ environment)
            for core, environment in zip(cores, environments, strict=True)
        ]
        return replace(self.member, cores=averaged_cores)


class InterpolantExplainer(NetworkExplainer[ExactTensorTrain]):
    """Adds the Gaussian process from which the tensor train was rounded."""

    def compute_prior_factors(self, points: Points) -> Array:
        eigenvalues, eigenvectors = np.linalg.eigh(self.member.covariances)
        covariance_factors = eigenvectors * np.sqrt(eigenvalues.clip(0.0))[:, np.newaxis]
        return (self.member.compute_features(points) @ covariance_factors).swapaxes(0, 1)

    def get_conditioning_points(self) -> Array:
        return self.member.inducing_points
