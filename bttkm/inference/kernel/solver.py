"""The sparse Gaussian process's posterior mean, with closed-form out-of-fold predictions.

With ``K_zz = L Lᵀ``, the features ``φ(x) = L⁻¹ k(Z, x)`` have a standard normal prior on their
weights. One pass over the rows accumulates each fold's normal equations, in O(N m²) time and O(m²)
memory. A fold's predictions solve the equations of all other folds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import linalg

from bttkm.inference.kernel.covariance import Covariance, ReferencePoints, split_rows
from bttkm.inference.kernel.embedding import EmbeddedRows
from bttkm.inference.kernel.linalg import compute_cholesky
from bttkm.inference.kernel.model import KernelModel
from bttkm.typing import Array

BLOCK_ROWS = 2048
RESIDUAL_SAMPLE_ROWS = 128


class KernelFit(NamedTuple):
    """The ``model`` of all rows, and predictions for each row by the model without its fold.

    ``oof_mean`` (outputs, rows) and ``oof_variance`` (rows,) are NaN where the fold is −1.
    """

    model: KernelModel
    oof_mean: Array
    oof_variance: Array


@dataclass
class _NormalEquations:
    """Sums over rows: the upper triangle of ``ΦᵀPΦ`` (m, m), ``yPΦ`` (fits, outputs, m), and the
    row weight nearest to each inducing point (m,). P is the precision of the noise.
    """

    gram: Array
    projections: Array
    point_weights: Array


class _FeatureMap:
    """Computes ``k(x, Z)`` and ``φ(x)`` in the working dtype."""

    def __init__(self, covariance: Covariance, inducing_points: Array) -> None:
        self.covariance = covariance
        self.dtype = covariance.working_dtype
        points = covariance.embed_rows(inducing_points.astype(float), self.dtype)
        self.reference = ReferencePoints(covariance, points)
        self.factor = compute_cholesky(self.evaluate_kernel(points), covariance.jitter)

    def embed_table(self, table: Array) -> EmbeddedRows:
        return self.covariance.embed_rows(
            self.covariance.embedding.standardize_table(table), self.dtype
        )

    def evaluate_kernel(self, points: EmbeddedRows) -> Array:
        return self.covariance.evaluate_kernel(points, self.reference)

    def compute_features(self, kernel_rows: Array) -> Array:
        """Return φ (rows, m). ``kernel_rows`` (rows, m) is overwritten."""
        solve = linalg.get_blas_funcs("trsm", (self.factor,))
        return solve(1.0, self.factor, kernel_rows.T, lower=True, overwrite_b=True).T

    def estimate_residual_variance(self, table: Array) -> float:
        """Return the mean of ``k(x, x) − ‖φ(x)‖²`` over evenly spaced rows of ``table``."""
        sample = table[:: max(len(table) // RESIDUAL_SAMPLE_ROWS, 1)]
        features = self.compute_features(self.evaluate_kernel(self.embed_table(sample)))
        explained_variance = np.square(features, dtype=float).sum(axis=1).mean()
        return max(self.covariance.prior_variance - explained_variance, self.covariance.jitter)


def solve_kernel(
    covariance: Covariance,
    inducing_points: Array,
    table: Array,
    targets: Array,
    weights: Array,
    folds: Array,
    groups: Array | None = None,
    excluded_folds: Sequence[np.ndarray] | None = None,
) -> KernelFit:
    """Condition the process on ``targets``, with all rows and without each fold.

    A row's noise variance is ``noise_variance / weight``, plus the mean prior variance that the
    inducing points cannot represent.

    Parameters
    ----------
    inducing_points : (m, D)
        Standardised, as from `select_inducing_points`.
    table : (rows, D)
    targets : (outputs, rows) or (F + 1, outputs, rows)
        In the second form, ``targets[k]`` is fitted without fold k, and ``targets[-1]`` with all
        rows. Use it for targets that depend on another fitted model, such as residuals.
    weights : (rows,)
    folds : (rows,) int
        From 0 to F − 1, or −1 for a row that is never held out.
    groups : (rows,) int, optional
        Rows of one group share a random effect of variance ``group_variance``.
    excluded_folds : list of arrays, optional
        For each fold, the folds that its predictions must not use. By default that is itself.
    """
    fold_count = int(folds.max()) + 1
    targets = np.broadcast_to(targets, (fold_count + 1, *targets.shape[-2:]))
    feature_map = _FeatureMap(covariance, inducing_points)
    residual_variance = feature_map.estimate_residual_variance(table)
    precisions = weights / (covariance.noise_variance + weights * residual_variance)

    def accumulate_fold(fold: int) -> _NormalEquations:
        rows = np.flatnonzero((folds == fold) & (weights > 0))
        return _accumulate_equations(feature_map, table, targets, weights, precisions, groups, rows)

    def solve_equations(gram: Array, projections: Array, point_weights: Array) -> KernelModel:
        factor = compute_cholesky(gram, 1.0)
        whitened = linalg.cho_solve((factor, True), projections.T, check_finite=False)
        coefficients = linalg.solve_triangular(
            feature_map.factor, whitened, trans="T", lower=True, check_finite=False
        )
        point_weights = np.maximum(point_weights, 0.0).astype(np.float32)
        return KernelModel(covariance, inducing_points, coefficients.T, point_weights)

    fold_equations = [accumulate_fold(fold) for fold in range(fold_count)]
    total = accumulate_fold(-1)
    for equations in fold_equations:
        total.gram += equations.gram
        total.projections += equations.projections
        total.point_weights += equations.point_weights

    oof_mean = np.full(targets.shape[1:], np.nan)
    oof_variance = np.full(len(table), np.nan)
    for fold in range(fold_count):
        excluded_numbers = [fold] if excluded_folds is None else excluded_folds[fold]
        excluded = [fold_equations[number] for number in excluded_numbers]
        model = solve_equations(
            reduce(np.subtract, (equations.gram for equations in excluded), total.gram),
            total.projections[fold] - sum(equations.projections[fold] for equations in excluded),
            total.point_weights - sum(equations.point_weights for equations in excluded),
        )
        fold_rows = np.flatnonzero(folds == fold)
        for block in split_rows(len(fold_rows), BLOCK_ROWS):
            rows = fold_rows[block]
            moments = model.evaluate_points(
                feature_map.embed_table(table[rows]), feature_map.reference
            )
            oof_mean[:, rows] = moments.mean
            oof_variance[rows] = moments.variance
    model = solve_equations(total.gram, total.projections[-1], total.point_weights)
    return KernelFit(model, oof_mean, oof_variance)


def _accumulate_equations(
    feature_map: _FeatureMap,
    table: Array,
    targets: Array,
    weights: Array,
    precisions: Array,
    groups: Array | None,
    row_indices: Array,
) -> _NormalEquations:
    """Sum the normal equations over ``row_indices``, in blocks.

    A group that spans two blocks gets an independent random effect in each.
    """
    dtype = feature_map.dtype
    point_count = len(feature_map.factor)
    update_gram = linalg.get_blas_funcs("syrk", dtype=dtype)
    gram = np.zeros((point_count, point_count), dtype)
    projections = np.zeros((len(targets) * targets.shape[1], point_count), dtype)
    point_weights = np.zeros(point_count)
    if groups is not None:
        row_indices = row_indices[np.argsort(groups[row_indices], kind="stable")]
    for block in split_rows(len(row_indices), BLOCK_ROWS):
        rows = row_indices[block]
        kernel_rows = feature_map.evaluate_kernel(feature_map.embed_table(table[rows]))
        point_weights += np.bincount(kernel_rows.argmax(axis=1), weights[rows], point_count)
        features = feature_map.compute_features(kernel_rows)
        block_targets = targets[..., rows].reshape(-1, len(rows)).T.astype(dtype)
        for values in (features, block_targets):
            if groups is not None:
                group_variance = feature_map.covariance.group_variance
                _decorrelate_groups(values, groups[rows], precisions[rows], group_variance)
            values *= np.sqrt(precisions[rows]).astype(dtype)[:, None]
        gram = update_gram(1.0, features.T, beta=1.0, c=gram.T, lower=True, overwrite_c=True).T
        projections += block_targets.T @ features
    return _NormalEquations(gram, projections.reshape(*targets.shape[:2], -1), point_weights)


def _decorrelate_groups(
    values: Array, sorted_groups: Array, precisions: Array, group_variance: float
) -> None:
    """Apply the random-effects GLS transformation to ``values`` (rows, columns), in place.

    It subtracts ``1 − 1 / √(1 + group_variance · Σ precisions)`` times each group's weighted mean.
    """
    _, starts, sizes = np.unique(sorted_groups, return_index=True, return_counts=True)
    group_precisions = np.add.reduceat(precisions, starts)
    fractions = 1.0 - 1.0 / np.sqrt(1.0 + group_variance * group_precisions)
    sums = np.add.reduceat(precisions[:, None] * values, starts)
    values -= np.repeat((fractions / group_precisions)[:, None] * sums, sizes, axis=0)
