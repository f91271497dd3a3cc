"""Piecewise linear terms of the additive model: monotone effects, and a random walk in time.

All terms of one input share their knots, so their sum is linear between the knots. It is therefore
monotone everywhere if it is monotone at the knots.
"""

import numpy as np

from bttkm.features.design import Term
from bttkm.features.function_sets import Hats
from bttkm.features.numeric import Functions, NumericBasis
from bttkm.features.transforms import make_numeric_basis
from bttkm.features.variables import Variable
from bttkm.features.warp import add_range_margin, compute_weighted_quantiles
from bttkm.typing import Array

MONOTONE_KNOT_COUNT = 65
TIME_KNOT_COUNT = 100


def choose_knots(variable: Variable, count: int) -> Array:
    """Return at most ``count`` distinct quantiles of ``variable``, including its two extremes."""
    if len(variable.values) <= count:
        return variable.values
    levels = np.linspace(0.0, 1.0, count)
    return np.unique(compute_weighted_quantiles(variable.values, variable.counts, levels))


def choose_monotone_knots(variable: Variable) -> Array:
    """Return quantiles, and two more knots at the margins, where the trend takes over."""
    knots = choose_knots(variable, MONOTONE_KNOT_COUNT)
    return np.union1d(knots, add_range_margin(knots[0], knots[-1], len(variable.codes)))


def interpolate_term(term: Term, knots: Array) -> Term:
    """Return ``term`` with its features interpolated linearly between their values at ``knots``."""
    assert isinstance(term.basis, NumericBasis)
    at_knots = term.basis.compute_values(np.append(knots, np.nan))
    transform = np.vstack([np.zeros(at_knots.shape[1]), at_knots])
    return Term.from_basis(term.variable, NumericBasis(Functions(Hats(knots)), transform))


def make_random_walk_term(variable: Variable, knots: Array, step_variances: Array) -> Term:
    """Return one ramp for each interval of ``knots``. Independent weights make a random walk.

    ``step_variances`` holds the relative prior variance of each interval's step.
    """
    ramps = np.tri(len(knots), len(knots) - 1, -1) * np.sqrt(step_variances / step_variances.sum())
    return _make_term(variable, knots, ramps - ramps.mean(axis=0))


def make_drift_term(variable: Variable) -> Term:
    """Return a linear term that continues for one more width of the range, on both sides."""
    low, high = variable.values[[0, -1]]
    knots = np.array([2.0 * low - high, 2.0 * high - low])
    return _make_term(variable, knots, np.sqrt(12.0) * np.array([[-1.5], [1.5]]))


def _make_term(variable: Variable, knots: Array, features_at_knots: Array) -> Term:
    """Return the term with a constant and the features (knots, M), interpolated linearly."""
    transform = np.zeros((len(knots) + 1, features_at_knots.shape[1] + 1))
    transform[0, 0] = 1.0
    transform[1:, 1:] = features_at_knots
    return Term.from_basis(
        variable, make_numeric_basis(variable, Functions(Hats(knots)), transform)
    )
