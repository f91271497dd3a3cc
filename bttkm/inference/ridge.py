"""Alternating least squares for CP weights, with a ridge on the norm of the full weight tensor.

A factor is (R, M). There is no posterior covariance, so only the mean environments are needed.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from bttkm.inference.column import Column, Features
from bttkm.inference.cores.base import Statistics
from bttkm.inference.gaussian import solve_mean
from bttkm.inference.networks import CP, TENSOR_TRAIN
from bttkm.inference.rows.packing import get_triangle_layout, unpack_gram
from bttkm.inference.rows.tiles import make_tiling
from bttkm.inference.start import draw_near_identity_means
from bttkm.typing import Array

JITTER = 1e-10  # relative to the diagonal: the ridge does not separate collinear components
GRAM_ROUNDING_ERROR = 1e-13  # relative to the largest diagonal entry of a component
MIN_NORM = 1e-150
TOLERANCE = 1e-3  # of the objective's relative decrease in one sweep

# The regularisation path, in ridge · ‖W‖² per row of a standardised target. ‖W‖² is a product over
# the inputs, so no single list of ridges suits both 6 inputs and 96.
DECREASING_PENALTIES = 10.0 ** np.arange(-1.5, -7.1, -0.5)
INCREASING_PENALTIES = np.array([0.06, 0.12, 0.25])  # tried last: f = 0 is a fixed point of ALS
SWEEPS_PER_PENALTY = 5
MAX_STEPS_WITHOUT_IMPROVEMENT = 3
MAX_PATH_ROWS = 10_000
VALIDATION_FRACTION = 0.2


def compute_squared_norm(factors: list[Array]) -> float:
    """Return ``‖W‖² = Σ_rr' Π_d (W_d W_dᵀ)_rr'``."""
    return max(float(np.prod([factor @ factor.T for factor in factors], axis=0).sum()), MIN_NORM)


class RidgeFit(NamedTuple):
    """The ``factors`` after ``sweep_count`` sweeps, and whether they met `TOLERANCE`."""

    factors: list[Array]
    sweep_count: int
    converged: bool


class RidgeALS:
    """Minimises ``Σ weights (targets − f)² + ridge ‖W‖²``. A row of weight 0 is only predicted."""

    def __init__(self, columns: list[Column], targets: Array, weights: Array) -> None:
        self.columns = columns
        self.targets = targets
        self._root_weights = np.sqrt(weights)
        self._features = [c.features for c in columns if isinstance(c.features, Features)]
        self._tilings = [make_tiling(column.codes) for column in columns]

    def fit_factors(self, factors: list[Array], ridge: float, max_sweep_count: int) -> RidgeFit:
        """Sweep from ``factors`` until the objective converges."""
        previous_objective = np.inf
        for sweep_count in range(1, max_sweep_count + 1):
            factors, fitted = self.run_sweep(factors, ridge)
            squared_error = np.square(self._root_weights * (self.targets - fitted)).sum()
            objective = squared_error + ridge * compute_squared_norm(factors)
            if previous_objective - objective <= TOLERANCE * objective:
                return RidgeFit(factors, sweep_count, converged=True)
            previous_objective = objective
        return RidgeFit(factors, max_sweep_count, converged=False)

    def run_sweep(
        self, factors: list[Array], ridge: float, relative: bool = False
    ) -> tuple[list[Array], Array]:
        """Update each factor once; return the factors and f (N,). The last factor has the scale.

        A ``relative`` ridge is divided by the current ‖W‖² before each solve.
        """
        scales = _compute_row_norms(factors[-1])
        factors = [*factors[:-1], factors[-1] / scales]
        rank = len(scales)
        right_indices = range(len(factors) - 1, 0, -1)
        right_values = (self._evaluate_factor(d, factors[d]) for d in right_indices)
        right_products = list(
            accumulate(right_values, np.multiply, initial=self._root_weights[:, None])
        )
        left_product = np.ones((len(self.targets), rank))
        left_gram = np.ones((rank, rank))
        factor_grams = (factors[d] @ factors[d].T for d in right_indices)
        right_grams = list(accumulate(factor_grams, np.multiply, initial=left_gram))
        for d, factor in enumerate(factors):
            other_gram = left_gram * right_grams.pop()
            effective_ridge = ridge
            if relative:
                scaled_factor = scales * factor
                squared_norm = float(np.vdot(other_gram, scaled_factor @ scaled_factor.T))
                effective_ridge /= max(squared_norm, MIN_NORM)
            environment = left_product * right_products.pop()
            factor = self._solve_factor(d, environment, effective_ridge * other_gram)
            if d + 1 < len(factors):
                scales = _compute_row_norms(factor)
                factor = factor / scales
            factors[d] = factor
            left_product *= self._evaluate_factor(d, factor)
            left_gram = left_gram * (factor @ factor.T)
        return factors, left_product.sum(axis=1)

    def _evaluate_factor(self, d: int, factor: Array) -> Array:
        """Return ``factor @ φ_d`` at every row, (N, R)."""
        column = self.columns[d]
        return column.compute_matrices(factor).take(column.codes, axis=0)

    def _solve_factor(self, d: int, environment: Array, penalty: Array) -> Array:
        """Return factor d, ``(Gram + penalty ⊗ I)⁻¹ shift``, for ``penalty`` (R, R).

        ``environment`` (N, R) is √weight times the product of the other factors at each row.
        """
        rank = len(penalty)
        shift, gram = self._accumulate_statistics(d, environment)
        feature_count = len(shift)
        precision = unpack_gram(gram, self._features[d].products, (rank,))
        blocks = precision.reshape(rank, feature_count, rank, feature_count)
        np.einsum("ambm->mab", blocks)[...] += penalty
        diagonal = np.einsum("ii->i", precision)
        component_maxima = diagonal.reshape(rank, -1).max(axis=1).repeat(feature_count)
        diagonal += JITTER * diagonal + GRAM_ROUNDING_ERROR * component_maxima + MIN_NORM
        solution, _ = solve_mean(precision, shift.T.ravel())
        return solution.reshape(rank, -1)

    def _accumulate_statistics(self, d: int, environment: Array) -> Statistics:
        """Return the shift (M, R) and the packed Gram of the normal equations of factor d."""
        features = self._features[d]
        tiling = self._tilings[d]
        rank = environment.shape[1]
        environment = environment.take(tiling.rows, axis=0)
        environment[tiling.padding] = 0.0
        targets = (self._root_weights * self.targets).take(tiling.rows)
        shift = np.zeros((features.values.shape[1], rank))
        gram = np.zeros((len(features.products), rank * rank))
        sum_outer_products = TENSOR_TRAIN.join  # over the rows of each tile
        for batch in tiling.batches:
            values, pairs = features.get_values(batch.values)
            environment_tiles = environment[batch.slots].reshape(batch.n_tiles, -1, rank)
            target_tiles = targets[batch.slots].reshape(batch.n_tiles, -1, 1)
            shift += values.T @ sum_outer_products(target_tiles, environment_tiles)
            gram += pairs.T @ sum_outer_products(environment_tiles, environment_tiles)
        positions, scales = get_triangle_layout(rank)
        packed_gram = np.empty((len(gram), len(scales)))
        packed_gram[:, positions.ravel()] = gram
        return Statistics(shift, packed_gram * scales**2)


def _compute_row_norms(factor: Array) -> Array:
    return np.maximum(np.linalg.norm(factor, axis=1, keepdims=True), MIN_NORM)


class PathStep(NamedTuple):
    """The solution at the ``step_index``-th penalty of a regularisation path."""

    validation_error: float
    step_index: int
    factors: list[Array]
    ridge: float


def select_ridge(
    columns: list[Column], targets: Array, weights: Array, rank: int, rng: np.random.RandomState
) -> PathStep:
    """Return the step of the regularisation path with the lowest error on random held-out rows."""
    rows = rng.permutation(len(targets))[:MAX_PATH_ROWS]
    is_validation = np.arange(len(rows)) < VALIDATION_FRACTION * len(rows)
    training_weights = np.where(is_validation, 0.0, weights[rows])
    validation_weights = np.where(is_validation, weights[rows], 0.0)
    sampled_columns = [Column(column.features, column.codes[rows]) for column in columns]
    solver = RidgeALS(sampled_columns, targets[rows], training_weights)

    def search_path(penalties: Array, factors: list[Array]) -> PathStep:
        steps: list[PathStep] = []
        for penalty in penalties * training_weights.sum():
            for _ in range(SWEEPS_PER_PENALTY):
                factors, fitted = solver.run_sweep(factors, penalty, relative=True)
            error = float(validation_weights @ (solver.targets - fitted) ** 2)
            ridge = penalty / compute_squared_norm(factors)
            steps.append(PathStep(error, len(steps), factors, ridge))
            if len(steps) - min(steps).step_index > MAX_STEPS_WITHOUT_IMPROVEMENT:
                break
        return min(steps)

    best = search_path(DECREASING_PENALTIES, draw_near_identity_means(CP, columns, rank, rng))
    if best.step_index > 0:
        return best
    stronger = search_path(INCREASING_PENALTIES, best.factors)
    return stronger if stronger.validation_error < best.validation_error else best
