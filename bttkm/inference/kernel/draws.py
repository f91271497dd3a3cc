"""Approximate posterior functions, from random Fourier features of the prior."""

import numpy as np

from bttkm.inference.kernel.covariance import DECAY_RATES, split_rows
from bttkm.inference.kernel.embedding import MISSING_LEVEL
from bttkm.inference.kernel.model import EMBEDDING_BLOCK_ROWS, KernelModel
from bttkm.typing import Array

FEATURES_PER_SCALE = 128


def draw_functions(
    model: KernelModel, table: Array, draw_count: int, rng: np.random.Generator
) -> Array:
    """Return functions (outputs, draws, rows) at the encoded ``table``.

    A draw is the posterior mean plus, for each scale, a unit-variance prior function times the
    square root of that scale's variance score. The state of ``rng`` alone determines the functions,
    so equal seeds give the same functions at any rows.
    """
    covariance = model.covariance
    embedding = covariance.embedding
    frequency_scales = np.repeat(np.sqrt(2.0 * DECAY_RATES), FEATURES_PER_SCALE)
    feature_count = len(frequency_scales)
    frequencies = rng.standard_normal((len(covariance.column_scales), feature_count))
    level_phases = [
        np.sqrt(0.5 * distance) * rng.standard_normal((level_count - MISSING_LEVEL, feature_count))
        for distance, level_count in zip(
            covariance.mismatch_distances, embedding.equality_level_counts + 1, strict=True
        )
    ]
    output_count = len(model.coefficients)
    feature_weights = rng.standard_normal((output_count, draw_count, 2 * feature_count))

    draws = np.empty((output_count, draw_count, len(table)))
    for rows in split_rows(len(table), EMBEDDING_BLOCK_ROWS):
        points = covariance.embed_rows(embedding.standardize_table(table[rows]))
        phases = points.features @ frequencies
        for phase_table, levels in zip(level_phases, points.levels.T, strict=True):
            # Levels above the fitted ones share the last row of phase_table.
            phases += phase_table.take(levels - MISSING_LEVEL, axis=0, mode="clip")
        phases *= frequency_scales
        moments = model.predict_moments(table[rows])
        deviations = np.sqrt(moments.scale_variances / FEATURES_PER_SCALE)
        deviations = np.repeat(deviations, FEATURES_PER_SCALE, axis=0)
        features = np.vstack([deviations * np.cos(phases.T), deviations * np.sin(phases.T)])
        draws[..., rows] = moments.mean[:, None] + feature_weights @ features
    return draws
