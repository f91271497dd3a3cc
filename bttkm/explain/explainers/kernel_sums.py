"""Sums over the inducing points of a `KernelModel`, for all of its outputs at once.

The model is ``f(x) = Σ_s Σ_m c_sm Π_j exp(−rate_s · d_j(x_j, z_m))``, where d_j is the term of
input j in the squared distance to the inducing point z_m. A result's last axis is the output.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from bttkm.explain.coalitions import CoalitionPath, ShapleyEstimate
from bttkm.explain.product_sum import iter_exclusive_products
from bttkm.explain.queries import GridQuery, InputDistribution, PairedSample, ShapleyQuery
from bttkm.explain.variances import SwapValues
from bttkm.inference.kernel.covariance import ReferencePoints, iter_correlations, split_rows
from bttkm.inference.kernel.embedding import EmbeddedRows
from bttkm.inference.kernel.model import KernelModel
from bttkm.typing import Array

MAX_BLOCK_ENTRIES = 2**16  # of one input's distances, so that elementwise passes stay in the cache
MAX_STACK_ENTRIES = 2**23  # of all inputs' distances together


class DistanceBlock(NamedTuple):
    """The ``terms`` d_j (D, rows, n) to n inducing points, and their c_sm (scales, n, outputs)."""

    terms: Array
    coefficients: Array


def scale_coefficients(model: KernelModel) -> Array:
    """Return c_sm, the coefficients times each scale's amplitude, (scales, m, outputs)."""
    return np.multiply.outer(model.covariance.amplitudes, model.coefficients.T.astype(float))


def embed_table(model: KernelModel, table: Array) -> EmbeddedRows:
    """Return the weighted embedding of the encoded ``table`` (rows, D)."""
    covariance = model.covariance
    return covariance.embed_rows(covariance.embedding.standardize_table(table))


def embed_column(model: KernelModel, input_index: int, values: Array) -> EmbeddedRows:
    """Return an embedding in which only the columns of input ``input_index`` are meaningful."""
    table = np.zeros((len(values), model.inducing_points.shape[1]))
    table[:, input_index] = values
    return embed_table(model, table)


def compute_main_effects(model: KernelModel, distribution: InputDistribution) -> list[Array]:
    """Return ``E[f | x_j] − E[f]`` (V_j, outputs) for each input."""
    points = _embed_marginals(model, distribution)
    coefficients = scale_coefficients(model)
    effects = [np.zeros((count, coefficients.shape[-1])) for count in distribution.value_counts]
    block_size = MAX_STACK_ENTRIES // (len(coefficients) * sum(distribution.value_counts))
    for block in split_rows(len(model.inducing_points), min(block_size, 256)):
        factors = _compute_factors(model, points, model.embedded_points.select_rows(block))
        means = [w @ factor for w, factor in zip(distribution.weights, factors, strict=True)]
        for j, others in enumerate(iter_exclusive_products(means)):
            weighted = others[..., np.newaxis] * coefficients[:, block]
            effects[j] += np.sum(factors[j] @ weighted, axis=0)
    return [effect - w @ effect for w, effect in zip(distribution.weights, effects, strict=True)]


def tabulate_factors(model: KernelModel, distribution: InputDistribution) -> list[Array]:
    """Return each input's correlations (V_j, scales · m) at its values."""
    points = _embed_marginals(model, distribution)
    return [np.hstack(list(f)) for f in _compute_factors(model, points, model.embedded_points)]


def evaluate_swaps(model: KernelModel, sample: PairedSample) -> SwapValues:
    """Return f at the pairs of ``sample``. A swap replaces one term of the squared distance."""
    _, pair_count, input_count = sample.table.shape
    output_count = len(model.coefficients)
    original = np.zeros((2, pair_count, output_count))
    swapped = np.zeros((2, input_count, pair_count, output_count))
    for pairs in split_rows(pair_count, 256):
        table = sample.table[:, pairs].reshape(-1, input_count)
        for block in _iter_distance_blocks(model, table, model.covariance.working_dtype):
            terms = block.terms.reshape(input_count, 2, len(table) // 2, -1)
            distances = terms.sum(axis=0)
            original[:, pairs] += _sum_correlations(distances, block.coefficients)
            for j, term in enumerate(terms):
                swapped_distances = distances - term + term[::-1]
                swapped[:, j, pairs] += _sum_correlations(swapped_distances, block.coefficients)
    return SwapValues(original, swapped)


def evaluate_grid(model: KernelModel, query: GridQuery) -> Array:
    """Return f at each row and cell of ``query``, of shape (rows, *query.shape, outputs)."""
    return _contract_grid(model, query, None)


def average_grid(model: KernelModel, query: GridQuery) -> Array:
    """Return the mean of `evaluate_grid` over the rows, which factors out of each product."""
    return _contract_grid(model, query, query.background.weights[np.newaxis])[0]


def compute_shapley_values(model: KernelModel, query: ShapleyQuery) -> ShapleyEstimate:
    """Return the Shapley values (D, rows, outputs) against the whole background.

    Each product splits into a factor of the inputs in a coalition, which depends on the row, and a
    factor of the others, which depends on the background. A coalition's value therefore costs
    O((rows + background rows) · m), not their product.
    """
    row_count, input_count = query.table.shape
    max_coalition_count = int(query.budget.max_coalition_entries / len(model.inducing_points))
    if 2**input_count <= max_coalition_count:
        path = CoalitionPath.enumerate_all(input_count)
        dtype = np.dtype(float)
    else:
        path = CoalitionPath.sample_cycles(input_count, min(max_coalition_count, 2**12))
        dtype = model.covariance.working_dtype
    weights = query.background.weights.astype(dtype)

    def evaluate_coalition(distances: Array, coefficients: Array) -> Array:
        values = np.zeros((row_count, coefficients.shape[-1]))
        correlations = iter_correlations(distances.astype(dtype, copy=False))
        for correlation, scaled_coefficients in zip(correlations, coefficients, strict=True):
            background_factors = weights @ correlation[row_count:]
            weighted = background_factors[:, np.newaxis] * scaled_coefficients
            values += correlation[:row_count] @ weighted
        return values

    table = np.vstack([query.table, query.background.rows])
    coalition_values = np.zeros((len(path.steps) + 1, row_count, len(model.coefficients)))
    for terms, coefficients in _iter_distance_blocks(model, table, float):
        coefficients = coefficients.astype(dtype)
        distances = terms.sum(axis=0)
        distances[:row_count] = 0.0
        terms[:, row_count:] *= -1.0  # an input that joins a coalition leaves the background
        coalition_values[0] += evaluate_coalition(distances, coefficients)
        for step, (input_index, is_added) in enumerate(path.iter_steps(), 1):
            update = np.add if is_added else np.subtract
            update(distances, terms[input_index], out=distances)
            coalition_values[step] += evaluate_coalition(distances, coefficients)
    return path.estimate_values(coalition_values)


def _embed_marginals(model: KernelModel, distribution: InputDistribution) -> list[EmbeddedRows]:
    """Return each input's V_j values, as views of one embedded table."""
    table = np.zeros((max(distribution.value_counts), len(distribution.marginals)))
    for j, marginal in enumerate(distribution.marginals):
        table[: len(marginal.values), j] = marginal.values
    points = embed_table(model, table)
    return [points.select_rows(slice(count)) for count in distribution.value_counts]


def _compute_factors(
    model: KernelModel, points: list[EmbeddedRows], inducing_points: EmbeddedRows
) -> list[Array]:
    """Return each input's correlations (scales, V_j, n) with n ``inducing_points``."""
    factors = []
    for j, input_points in enumerate(points):
        distances = model.covariance.compute_input_distances(j, input_points, inducing_points)
        factor = np.empty((len(model.covariance.amplitudes), *distances.shape))
        for scale, correlation in enumerate(iter_correlations(distances)):
            factor[scale] = correlation
        factors.append(factor)
    return factors


def _iter_distance_blocks(
    model: KernelModel, table: Array, dtype: DTypeLike
) -> Iterator[DistanceBlock]:
    """Yield the distance terms from the encoded ``table`` to each block of inducing points."""
    row_count, input_count = table.shape
    points = embed_table(model, table)
    coefficients = scale_coefficients(model).astype(dtype)
    block_size = min(MAX_BLOCK_ENTRIES, MAX_STACK_ENTRIES // input_count) // row_count
    for block in split_rows(len(model.inducing_points), max(block_size, 8)):
        inducing_points = model.embedded_points.select_rows(block)
        terms = np.empty((input_count, row_count, len(inducing_points.features)), dtype)
        for j in range(input_count):
            terms[j] = model.covariance.compute_input_distances(j, points, inducing_points)
        yield DistanceBlock(terms, coefficients[:, block])


def _sum_correlations(distances: Array, coefficients: Array) -> Array:
    """Return ``Σ_s exp(−rate_s · distances) @ coefficients[s]``, of shape (..., outputs)."""
    pairs = zip(iter_correlations(distances), coefficients, strict=True)
    return np.sum([correlation @ scaled for correlation, scaled in pairs], axis=0)


def _contract_grid(model: KernelModel, query: GridQuery, row_weights: Array | None) -> Array:
    """Return f (rows, *query.shape, outputs), or its sums with ``row_weights`` (sums, rows)."""
    covariance = model.covariance
    rows = embed_table(model, query.background.rows)
    grids = {j: embed_column(model, j, values) for j, values in query.grids.items()}
    coefficients = scale_coefficients(model)
    row_count = len(rows.features if row_weights is None else row_weights)
    output_count = coefficients.shape[-1]
    values = np.zeros((row_count, output_count, *query.shape))
    for block in split_rows(len(model.inducing_points), 128):
        inducing_points = model.embedded_points.select_rows(block)
        distances = ReferencePoints(covariance, inducing_points).compute_distances(rows)
        grid_correlations = []
        for j, grid in grids.items():
            distances -= covariance.compute_input_distances(j, rows, inducing_points)
            grid_distances = covariance.compute_input_distances(j, grid, inducing_points)
            grid_correlations.append(iter_correlations(grid_distances))
        for scaled_coefficients, row_factors, *grid_factors in zip(
            coefficients[:, block], iter_correlations(distances), *grid_correlations, strict=True
        ):
            if row_weights is not None:
                row_factors = row_weights @ row_factors
            factors = row_factors[:, np.newaxis] * scaled_coefficients.T
            if len(grid_factors) == 2:
                factors = factors[:, :, np.newaxis] * grid_factors[0]
            values += np.tensordot(factors, grid_factors[-1].T, 1)
    return np.moveaxis(values, 1, -1)
