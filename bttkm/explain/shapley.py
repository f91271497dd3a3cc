"""The interventional Shapley values of an output: the weighted sum of its members' values."""

import numpy as np

from bttkm.explain.output import Output
from bttkm.explain.queries import ShapleyQuery
from bttkm.model.background import BackgroundData
from bttkm.model.classification import ClassificationModel
from bttkm.model.regression import RegressionModel
from bttkm.typing import Array

TOTAL_DRAW_COUNT = 64  # posterior draws, divided among the members by their weights
MIN_DRAW_COUNT = 4


def explain_rows(
    model: RegressionModel | ClassificationModel, background: BackgroundData, table: Array
) -> Array:
    """Return the Shapley values and their stds on the model's link scale, (2, outputs, D, rows)."""
    query = ShapleyQuery(table, background)
    outputs = [Output(model, index) for index in range(len(model.functions))]
    results = np.array([compute_shapley_values(output, query) for output in outputs])
    return model.latent_scale * results.transpose(1, 0, 3, 2)


def compute_shapley_values(output: Output, query: ShapleyQuery) -> tuple[Array, Array]:
    """Return the Shapley values of f and their standard deviations, both (rows, D).

    The variance is the posterior's, plus that between the members, plus the sampling error.
    """
    output = output.cover_values(
        lambda j: np.append(query.table[:, j], query.background.rows[:, j])
    )
    rng = np.random.RandomState(0)
    total_weight = output.function.weights.sum() or 1.0
    attributions = []
    values = np.zeros(query.table.shape)
    sampling_variance = np.zeros(query.table.shape)
    for term in output.terms:
        weight_fraction = min(term.weight / total_weight, 1.0)  # an extra term has the weight 1
        draw_count = max(round(TOTAL_DRAW_COUNT * weight_fraction), MIN_DRAW_COUNT)
        attribution = term.explainer.compute_shapley_values(query, draw_count, rng)
        values += term.weight * attribution.values
        sampling_variance += term.weight**2 * attribution.sampling_variance
        attributions.append(attribution)
    posterior_variance = output.pool_variances(
        [attribution.values for attribution in attributions],
        [attribution.posterior_variance for attribution in attributions],
    )
    return values, np.sqrt(posterior_variance + sampling_variance)


def adjust_row_sums(values: Array, row_sums: Array) -> Array:
    """Return ``values`` (rows, D) with the given sums. Each changes in proportion to its size."""
    magnitudes = np.abs(values) + 1e-300
    fractions = magnitudes / magnitudes.sum(axis=1, keepdims=True)
    return values + fractions * (row_sums - values.sum(axis=1))[:, np.newaxis]
