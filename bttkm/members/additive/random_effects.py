"""Selecting the numbers that need a random effect for each value, such as price points or codes."""

import numpy as np

from bttkm.features.variables import Variable
from bttkm.tuning import MAX_NEIGHBOR_CORRELATION, MIN_RANDOM_EFFECT_SCORE
from bttkm.typing import Array

MAX_CURVE_VALUES = 28  # a smooth basis can already fit this many distinct values
MAX_RANDOM_EFFECT_VALUES = 5000


def select_random_effect_variables(variables: list[Variable], residuals: Array) -> list[Variable]:
    """Return, as categorical variables, the numbers whose equal values have similar residuals.

    ``residuals`` is (outputs, rows). The variable with the highest score statistic is selected
    first, and its per-value means are subtracted before the others are tested again.
    """
    selected: list[Variable] = []
    candidates = [variable for variable in variables if _is_candidate(variable, residuals)]
    while True:
        scored = [(_compute_score_statistic(v.codes, residuals), v) for v in candidates]
        scored.sort(key=lambda pair: -pair[0])
        significant = [variable for score, variable in scored if score > MIN_RANDOM_EFFECT_SCORE]
        if not significant:
            return selected
        best, *candidates = significant
        if not _is_proxy_for_other_inputs(best, variables):
            selected.append(best.to_levels())
        sums, counts = _sum_by_value(best.codes, residuals)
        residuals = residuals - (sums / counts)[:, best.codes]


def _is_candidate(variable: Variable, residuals: Array) -> bool:
    """Return whether ``variable`` is a number whose residuals are not a smooth curve on a grid.

    Random effects cannot interpolate such a curve. Consecutive integers qualify regardless, since
    no value lies between them.
    """
    if variable.variable_type == "category" or variable.cycle:
        return False
    if not MAX_CURVE_VALUES < len(variable.values) <= MAX_RANDOM_EFFECT_VALUES:
        return False
    sums, counts = _sum_by_value(variable.codes, residuals)
    effects = sums / np.sqrt(counts)
    neighbor_product = np.vdot(effects[:, 1:], effects[:, :-1])
    is_rough = neighbor_product < MAX_NEIGHBOR_CORRELATION * np.vdot(effects, effects)
    return bool(is_rough or np.median(np.diff(variable.values)) == 1.0)


def _compute_score_statistic(codes: np.ndarray, residuals: Array) -> float:
    """Return the z-score of ``Σ_values Σ_{i≠j} r_i r_j / count``, over rows with equal ``codes``.

    The standard error is estimated from the same products, so heavy tails do not inflate the score.
    """
    sums, counts = _sum_by_value(codes, residuals)
    squares, _ = _sum_by_value(codes, residuals**2)
    fourth_powers, _ = _sum_by_value(codes, residuals**4)
    variance = 2.0 * np.sum(np.abs(squares**2 - fourth_powers) / counts**2)
    return float(np.sum((sums**2 - squares) / counts) / np.sqrt(variance + 1e-300))


def _is_proxy_for_other_inputs(variable: Variable, variables: list[Variable]) -> bool:
    """Return whether the values of ``variable`` identify many combinations of the other inputs.

    That happens in replicated experiments. A random effect would absorb the interactions of those
    inputs, and predict nothing for a new combination. Another input counts as determined if rows
    that share a value of ``variable`` differ in it less than half as often as arbitrary rows.
    """
    constant_codes = np.zeros_like(variable.codes)
    combination_codes = constant_codes
    for other in variables:
        if other.input_index == variable.input_index:
            continue
        within_value = _compute_mismatch_rate(variable.codes, other)
        if 2.0 * within_value < _compute_mismatch_rate(constant_codes, other):
            combination_codes = _combine_codes(combination_codes, other)
    return bool(combination_codes.max() >= MAX_CURVE_VALUES)


def _compute_mismatch_rate(codes: np.ndarray, other: Variable) -> float:
    """Return the probability that two rows with equal ``codes`` differ in ``other``."""
    combined = _combine_codes(codes, other)
    group_sizes = np.bincount(codes)[codes]
    match_counts = np.bincount(combined)[combined]
    has_pair = group_sizes > 1
    return float(np.mean((group_sizes - match_counts)[has_pair] / (group_sizes[has_pair] - 1)))


def _combine_codes(codes: np.ndarray, other: Variable) -> np.ndarray:
    """Return one code for each distinct pair of ``codes`` and ``other.codes``."""
    return np.unique(codes.astype(int) * other.distinct_count + other.codes, return_inverse=True)[1]


def _sum_by_value(codes: np.ndarray, row_values: Array) -> tuple[Array, Array]:
    """Return the sums (outputs, values) of ``row_values`` by code, and each code's row count."""
    sums = np.array([np.bincount(codes, output_values) for output_values in row_values])
    return sums, np.maximum(np.bincount(codes), 1)
