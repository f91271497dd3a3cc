"""Bayesian regression for an additive model, with all effects solved jointly.

Sweeps that update one input at a time converge slowly when inputs are correlated, as in a spectrum.
Without interactions the model is linear in its weights, ``f = X w``, so one solve updates them all.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy.linalg import blas, cholesky, solve_triangular
from scipy.optimize import nnls

from bttkm.inference.column import Column, Indicators
from bttkm.inference.gaussian import (
    DEFAULT_TOLERANCE,
    Tolerance,
    conjugate_gradients,
    solve_gaussian,
)
from bttkm.inference.likelihoods import Likelihood, Observations
from bttkm.typing import Array

DENSE_LEVELS = 32  # a category with more levels is excluded from the dense solve
MAX_DENSE_WEIGHTS = 1500  # levels, or linear effects, in that solve, whose cost is cubic in them
INTERCEPT_PRECISION = 1e-2
MAX_PRECISION_FACTOR = 10.0  # by which one iteration may scale a prior precision
CONSTRAINT_MARGIN = 1e-8  # exceeds the rounding error of the projection
PRECISION_LIMITS = (1e-6, 1e12)


@dataclass(frozen=True)
class AdditiveDesign:
    """The design matrix X (N, W) of an additive model, with one of ``columns`` per effect.

    The weights are the intercept, then those of the `dense` effects, then those of the `sparse`
    ones. Effects with the same label in ``effect_groups`` pool the evidence on their precisions.
    The dense part of X is formed ``block_row_count`` rows at a time. ``constraints``
    (C, dense_count), if given, requires ``constraints @ w > 0`` of the dense weights.
    """

    columns: list[Column]
    effect_groups: np.ndarray
    block_row_count: int = 16_384
    constraints: Array | None = None

    @cached_property
    def tables(self) -> list[Array | None]:
        """Each effect's non-constant features at its distinct values; None for a sparse effect."""
        all_features = [column.features for column in self.columns]
        level_counts = [len(item) for item in all_features if isinstance(item, Indicators)]
        dense_level_count = sum(count for count in level_counts if count <= DENSE_LEVELS)
        max_level_count = DENSE_LEVELS if dense_level_count <= MAX_DENSE_WEIGHTS else 0
        tables: list[Array | None] = []
        for features in all_features:
            if not isinstance(features, Indicators):
                tables.append(np.ascontiguousarray(features.values[:, 1:]))
            elif len(features) <= max_level_count:
                tables.append(np.eye(len(features)))
            else:
                tables.append(None)
        return tables

    @cached_property
    def dense(self) -> list[int]:
        """The indices of the effects whose weights have a joint covariance."""
        return [index for index, table in enumerate(self.tables) if table is not None]

    @cached_property
    def sparse(self) -> list[int]:
        """The indices of the categories with many levels, whose weights have only variances."""
        return [index for index, table in enumerate(self.tables) if table is None]

    @cached_property
    def effect_indices(self) -> np.ndarray:
        """(W − 1,): the index of the effect of each weight after the intercept."""
        order = self.dense + self.sparse
        weight_counts = [
            len(column.features) if table is None else table.shape[1]
            for column, table in zip(self.columns, self.tables, strict=True)
        ]
        return np.repeat(order, np.take(weight_counts, order))

    @cached_property
    def dense_count(self) -> int:
        """The number of weights of the intercept and the dense effects."""
        return 1 + int(np.isin(self.effect_indices, self.dense).sum())

    @cached_property
    def _dense_matrix(self) -> Array:
        return self.build_block(slice(None))

    def build_block(self, rows: slice | np.ndarray) -> Array:
        """Return ``X[rows, :dense_count]``."""
        intercept = np.ones((len(self.columns[0].codes[rows]), 1))
        features = [
            table.take(column.codes[rows], axis=0)
            for column, table in zip(self.columns, self.tables, strict=True)
            if table is not None
        ]
        return np.hstack([intercept, *features])

    def iter_blocks(self) -> Iterator[tuple[slice, Array]]:
        """Yield ``(rows, X[rows, :dense_count])`` for consecutive slices. One block is cached."""
        row_count = len(self.columns[0].codes)
        if row_count <= self.block_row_count:
            yield slice(None), self._dense_matrix
            return
        for start in range(0, row_count, self.block_row_count):
            rows = slice(start, start + self.block_row_count)
            yield rows, self.build_block(rows)

    def multiply(self, weights: Array) -> Array:
        """Return ``X @ weights`` (N,)."""
        dense_weights = weights[: self.dense_count]
        dense_values = np.concatenate([block @ dense_weights for _, block in self.iter_blocks()])
        return dense_values + self.multiply_sparse(weights)

    def multiply_sparse(self, weights: Array) -> Array:
        """Return the sparse effects' part (N,) of ``X @ weights``."""
        values = np.zeros(len(self.columns[0].codes))
        start = self.dense_count
        for index in self.sparse:
            column = self.columns[index]
            values += weights[start:].take(column.codes)
            start += len(column.features)
        return values

    def multiply_transposed(self, values: Array) -> Array:
        """Return ``Xᵀ @ values`` (W,)."""
        dense_sums = sum(values[rows] @ block for rows, block in self.iter_blocks())
        return np.concatenate([dense_sums, self.sum_by_level(values)])

    def sum_by_level(self, values: Array) -> Array:
        """Return the sparse effects' part (W − dense_count,) of ``Xᵀ @ values``."""
        sums = [np.empty(0)]
        for index in self.sparse:
            column = self.columns[index]
            sums.append(np.bincount(column.codes, values, len(column.features)))
        return np.concatenate(sums)

    def compute_gram(self, row_precisions: Array) -> Array:
        """Return the upper triangle of ``Xᵀ diag(row_precisions) X``, for the dense weights."""
        row_scales = np.sqrt(row_precisions)[:, None]
        grams = (
            blas.dsyrk(1.0, (row_scales[rows] * block).T, lower=True).T
            for rows, block in self.iter_blocks()
        )
        return reduce(np.add, grams)


@dataclass(frozen=True)
class AdditivePosterior:
    """``q(w) = N(weights, Σ)``, under a Gaussian prior with one precision per effect.

    Attributes
    ----------
    weights : (W,) array
    precisions : (effects,) array
    likelihood : Likelihood
    fitted : (N,) array
        ``X @ weights``.
    covariance_triangle : (dense_count, dense_count) array
        T, where ``Σ = T + Tᵀ`` over the dense weights.
    variances : (W,) array
        The diagonal of Σ.
    """

    weights: Array
    precisions: Array
    likelihood: Likelihood
    fitted: Array
    covariance_triangle: Array
    variances: Array

    @classmethod
    def initialize(cls, design: AdditiveDesign, likelihood: Likelihood) -> AdditivePosterior:
        """Return zero weights, with prior variances that sum to 1 over the effects."""
        weights = np.zeros(1 + len(design.effect_indices))
        effect_count = len(design.columns)
        return cls(
            weights,
            precisions=np.full(effect_count, float(effect_count)),
            likelihood=likelihood,
            fitted=design.multiply(weights),
            covariance_triangle=np.empty((0, 0)),
            variances=np.zeros_like(weights),
        )

    def update(
        self,
        design: AdditiveDesign,
        observations: Observations,
        pooling: float = 1.0,
        tolerance: Tolerance = DEFAULT_TOLERANCE,
    ) -> AdditivePosterior:
        """Take a Newton step on the weights, then MacKay's step on the precisions and the noise.

        Each effect's evidence is pooled with that of ``pooling`` average effects of its group.
        With sparse effects, conjugate gradients solve for the weights to within ``tolerance``.
        """
        row_count = len(self.fitted)
        row_precisions, pseudo_targets = self.likelihood.compute_pseudo_data(
            observations, self.fitted + observations.offset, np.zeros(row_count)
        )
        shift = design.multiply_transposed(row_precisions * (pseudo_targets - observations.offset))
        dense_count = design.dense_count
        gram = design.compute_gram(row_precisions)
        prior_precisions = np.append(INTERCEPT_PRECISION, self.precisions[design.effect_indices])
        prior_precisions[:dense_count] += 1e-13 * gram.diagonal().max()  # its rounding error
        gram.flat[:: dense_count + 1] += prior_precisions[:dense_count]
        weights, triangle, _ = solve_gaussian(gram, shift[:dense_count])
        level_precisions = design.sum_by_level(row_precisions) + prior_precisions[dense_count:]
        level_variances = 1.0 / level_precisions

        if design.sparse:
            covariance = triangle + triangle.T

            def multiply_precision(vector: Array) -> Array:
                data_term = design.multiply_transposed(row_precisions * design.multiply(vector))
                return data_term + prior_precisions * vector

            def precondition_residual(residual: Array) -> Array:
                dense_part = covariance @ residual[:dense_count]
                return np.append(dense_part, level_variances * residual[dense_count:])

            weights = conjugate_gradients(
                multiply_precision, precondition_residual, shift, self.weights, tolerance
            )

        if design.constraints is not None:
            weights[:dense_count] = _project_weights(
                weights[:dense_count], triangle + triangle.T, design.constraints
            )
        fitted = design.multiply(weights)
        variances = np.append(2.0 * triangle.diagonal(), level_variances)
        degrees_of_freedom = np.maximum(1.0 - prior_precisions * variances, 0.0)
        mean_latent_variance = degrees_of_freedom.sum() / row_precisions.sum()
        likelihood = self.likelihood.update_posterior(
            observations, fitted + observations.offset, np.full(row_count, mean_latent_variance)
        )
        # MacKay's update: δ = γ / Σ w², where γ sums the degrees of freedom of an effect's weights.
        numerators = _sum_by_effect(design, degrees_of_freedom, pooling)
        denominators = _sum_by_effect(design, weights**2, pooling)
        factors = numerators / denominators / self.precisions
        factors = np.clip(factors, 1.0 / MAX_PRECISION_FACTOR, MAX_PRECISION_FACTOR)
        return replace(
            self,
            weights=weights,
            precisions=np.clip(self.precisions * factors, *PRECISION_LIMITS),
            likelihood=likelihood,
            fitted=fitted,
            covariance_triangle=triangle,
            variances=variances,
        )

    def compute_row_variance(self, design: AdditiveDesign, rows: np.ndarray) -> Array:
        """Return ``Var[f] = xᵀ Σ x`` at the training ``rows``, which are indices or a mask."""
        block = design.build_block(rows)
        dense_variance = 2.0 * np.einsum("ni,ni->n", block @ self.covariance_triangle, block)
        return dense_variance.clip(0.0) + design.multiply_sparse(self.variances)[rows]


def _project_weights(mean: Array, covariance: Array, constraints: Array) -> Array:
    """Return the mode of ``N(mean, covariance)`` under ``constraints @ w ≥ CONSTRAINT_MARGIN``.

    It is ``mean + Σ Aᵀ λ``, where the multipliers λ ≥ 0 solve a non-negative least-squares problem.
    """
    violations = CONSTRAINT_MARGIN - constraints @ mean
    if (violations <= 0).all():
        return mean
    directions = covariance @ constraints.T
    stds = np.sqrt(np.einsum("cw,wc->c", constraints, directions))
    correlations = constraints @ directions / np.outer(stds, stds)
    factor = cholesky(correlations + 1e-12 * np.eye(len(stds)), lower=True)
    whitened = solve_triangular(factor, violations / stds, lower=True)
    multipliers = nnls(factor.T, whitened, maxiter=100 * len(stds))[0]
    return mean + directions @ (multipliers / stds)


def _sum_by_effect(design: AdditiveDesign, values: Array, pooling: float) -> Array:
    """Return each effect's sum of ``values`` (W,), plus ``pooling`` times its group's mean sum."""
    groups = design.effect_groups
    sums = np.bincount(design.effect_indices, values[1:], len(groups))
    group_means = np.bincount(groups, sums) / np.maximum(np.bincount(groups), 1)
    return sums + pooling * group_means[groups] + 1e-300
