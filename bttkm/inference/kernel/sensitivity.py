"""Cheap estimates of how much each input, and each pair of inputs, matters to a kernel model."""

import numpy as np

from bttkm.inference.kernel.covariance import DECAY_RATES, Covariance, iter_correlations
from bttkm.inference.kernel.embedding import EmbeddedRows
from bttkm.inference.kernel.model import KernelModel
from bttkm.typing import Array

MAX_EXPONENT = 300.0  # a product of two such exponentials is finite in float64


def compute_relevance(model: KernelModel) -> Array:
    """Return each input's mean term in D² between two random inducing points, of shape (D,).

    It is the ARD relevance: an inverse squared length scale, in units of the input's spread.
    """
    covariance = model.covariance
    layout = covariance.embedding.layout
    features, levels = model.embedded_points
    dense_terms = np.bincount(layout.column_blocks, 2.0 * features.var(axis=0))
    equality_terms = []
    for distance, block_levels in zip(covariance.mismatch_distances, levels.T, strict=True):
        frequencies = np.unique(block_levels, return_counts=True)[1] / len(block_levels)
        equality_terms.append(distance * (1.0 - frequencies @ frequencies))
    block_terms = np.append(dense_terms, equality_terms)
    input_count = model.inducing_points.shape[1]
    return np.bincount(layout.block_inputs, block_terms, input_count).astype(float)


def estimate_interactions(
    model: KernelModel, rng: np.random.Generator, sample_count: int = 16
) -> Array:
    """Return the total interaction variance (D, D) of each pair of inputs, with a zero diagonal.

    For inputs a and b it is ``¼ E[(f(x) − f(x_a) − f(x_b) + f(x_ab))²]``, summed over the outputs,
    where ``x_a`` takes input a from an independent point (Liu and Owen, 2006). Both points are
    drawn from the inducing points. The product structure gives all pairs in one GEMM for each
    sample and scale, so the cost is O(sample_count · m · D²).
    """
    covariance = model.covariance
    points = model.embedded_points
    point_count, input_count = model.inducing_points.shape
    squared_differences = np.zeros((input_count, input_count))
    for _ in range(sample_count):
        first, second = rng.integers(point_count, size=2).tolist()
        terms = _compute_distance_terms(covariance, points, first)
        changes = _compute_distance_terms(covariance, points, second) - terms
        half_distances = 0.5 * terms.sum(axis=0)
        # Random signs give the sum of squares over the outputs in expectation.
        coefficients = rng.choice([-1.0, 1.0], len(model.coefficients)) @ model.coefficients
        differences = np.zeros_like(squared_differences)
        for rate, amplitude in zip(DECAY_RATES, covariance.amplitudes, strict=True):
            exponents = np.clip(-rate * (half_distances + changes), -MAX_EXPONENT, MAX_EXPONENT)
            factors = np.exp(exponents) - np.exp(np.maximum(-rate * half_distances, -MAX_EXPONENT))
            differences += (amplitude * coefficients * factors) @ factors.T
        np.fill_diagonal(differences, 0.0)
        squared_differences += differences**2
    return squared_differences / (4.0 * sample_count)


def _compute_distance_terms(covariance: Covariance, points: EmbeddedRows, row: int) -> Array:
    """Return each input's term (D, points) in D² from the point at ``row`` to all ``points``."""
    embedding = covariance.embedding
    column_inputs = embedding.layout.block_inputs[embedding.layout.column_blocks]
    membership = np.arange(len(embedding.centers))[:, None] == column_inputs
    terms = membership @ np.square(points.features - points.features[row]).T
    is_mismatch = points.levels != points.levels[row]
    terms[embedding.equality_inputs] = (is_mismatch * covariance.mismatch_distances).T
    return terms


def compute_partial_dependence(
    model: KernelModel, input_index: int, values: Array, sample_count: int = 24
) -> Array:
    """Return the mean of f (outputs, values) with one input set to each of its encoded ``values``.

    The other inputs are averaged over the first ``sample_count`` inducing points, which are in
    random order. The mean of f over those points is subtracted.
    """
    covariance = model.covariance
    points = model.embedded_points
    background = points.select_rows(slice(sample_count))
    table = np.zeros((len(values), model.inducing_points.shape[1]))
    table[:, input_index] = values
    grid = covariance.embed_rows(covariance.embedding.standardize_table(table))
    background_terms = covariance.compute_input_distances(input_index, background, points)
    scales = zip(
        covariance.amplitudes,
        iter_correlations(covariance.compute_input_distances(input_index, grid, points)),
        iter_correlations(background_terms),
        iter_correlations(model.reference.compute_distances(background) - background_terms),
        strict=True,
    )
    curve = np.zeros((len(model.coefficients), len(values)))
    for amplitude, at_grid, at_background, of_other_inputs in scales:
        centered = at_grid * of_other_inputs.mean(axis=0)
        centered -= (at_background * of_other_inputs).mean(axis=0)
        curve += amplitude * (model.coefficients @ centered.T)
    return curve
