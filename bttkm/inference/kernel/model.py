"""A fitted kernel model: its posterior mean, and a cheap proxy for its posterior variance."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bttkm.inference.kernel.covariance import (
    CACHE_BLOCK_ELEMENTS,
    Covariance,
    ReferencePoints,
    iter_correlations,
    split_rows,
)
from bttkm.inference.kernel.embedding import EmbeddedRows
from bttkm.typing import Array

EMBEDDING_BLOCK_ROWS = 2048


class KernelMoments(NamedTuple):
    """``mean`` (outputs, rows), and the variance score of each scale's term (scales, rows)."""

    mean: Array
    scale_variances: Array

    @property
    def variance(self) -> Array:
        """(rows,): the variance score, which all outputs share."""
        return self.scale_variances.sum(axis=0)


@dataclass(frozen=True, eq=False)
class KernelModel:
    """``f(x) = coefficients @ k(inducing_points, x)``.

    Attributes
    ----------
    covariance : Covariance
    inducing_points : (m, D) float32
        In the units of `Embedding.standardize_table`.
    coefficients : (outputs, m)
    point_weights : (m,)
        The total weight of the training rows that are nearest to each inducing point.
    """

    covariance: Covariance
    inducing_points: Array
    coefficients: Array
    point_weights: Array

    @cached_property
    def embedded_points(self) -> EmbeddedRows:
        """The weighted embedding of the inducing points, in float64."""
        return self.covariance.embed_rows(self.inducing_points.astype(float))

    @cached_property
    def reference(self) -> ReferencePoints:
        """The inducing points, prepared for computing distances."""
        return ReferencePoints(self.covariance, self.embedded_points)

    def combine_outputs(self, matrix: Array) -> Self:
        """Return the model of ``matrix @ f``, for ``matrix`` (new outputs, outputs)."""
        coefficients = (matrix @ self.coefficients).astype(self.coefficients.dtype)
        return replace(self, coefficients=coefficients)

    def predict_mean(self, table: Array) -> Array:
        """Return the posterior mean (outputs, rows) at the encoded ``table``, in float64."""
        return self._evaluate_table(table, with_variance=False).mean

    def predict_moments(self, table: Array) -> KernelMoments:
        """Return the posterior mean and the variance score at the encoded ``table``."""
        return self._evaluate_table(table, with_variance=True)

    def _evaluate_table(self, table: Array, with_variance: bool) -> KernelMoments:
        mean = np.empty((len(self.coefficients), len(table)))
        scale_variances = np.empty((len(self.covariance.amplitudes), len(table)))
        for rows in split_rows(len(table), EMBEDDING_BLOCK_ROWS):
            scores = self.covariance.embedding.standardize_table(table[rows])
            points = self.covariance.embed_rows(scores)
            moments = self.evaluate_points(points, self.reference, with_variance)
            mean[:, rows], scale_variances[:, rows] = moments
        return KernelMoments(mean, scale_variances)

    def evaluate_points(
        self, points: EmbeddedRows, reference: ReferencePoints, with_variance: bool = True
    ) -> KernelMoments:
        """Return the moments at weighted ``points``, computed in their dtype.

        ``reference`` holds the inducing points. Without ``with_variance``, the variance is the
        prior's.
        """
        dtype = points.features.dtype
        row_count = len(points.features)
        amplitudes = self.covariance.amplitudes
        coefficients = self.coefficients.astype(dtype).T
        point_weights = self.point_weights.astype(dtype)
        mean = np.zeros((row_count, len(self.coefficients)))
        densities = np.zeros((len(amplitudes), row_count))
        for rows in split_rows(row_count, CACHE_BLOCK_ELEMENTS // len(point_weights)):
            distances = reference.compute_distances(points.select_rows(rows))
            for scale, correlation in enumerate(iter_correlations(distances)):
                mean[rows] += amplitudes[scale] * (correlation @ coefficients)
                if with_variance:
                    densities[scale, rows] = correlation @ point_weights
        return KernelMoments(mean.T, self._compute_scale_variances(densities))

    def _compute_scale_variances(self, densities: Array) -> Array:
        """Return each term's posterior variance, given the row weight within its length scale.

        ``densities`` (scales, rows) is that weight. The term is treated as locally constant, and
        the rougher terms as noise: ``1 / (1 / amplitude + density / noise)``.
        """
        amplitudes = self.covariance.amplitudes[:, None]
        rougher_variances = np.cumsum(amplitudes[::-1], axis=0)[::-1] - amplitudes
        noise_variances = self.covariance.noise_variance + rougher_variances
        return amplitudes / (1.0 + densities * amplitudes / noise_variances)
