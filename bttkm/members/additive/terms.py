"""The terms of the additive model: which bases each variable gets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from bttkm.features.design import BasisConfig, Term, build_basis, make_constant_term
from bttkm.features.numeric import NumericBasis
from bttkm.features.variables import Variable
from bttkm.inference.additive import MAX_DENSE_WEIGHTS, AdditiveDesign
from bttkm.members.additive.piecewise import (
    TIME_KNOT_COUNT,
    choose_knots,
    choose_monotone_knots,
    interpolate_term,
    make_drift_term,
    make_random_walk_term,
)
from bttkm.tuning import CURVE_BASIS_COUNT, SKEW_RATIO
from bttkm.typing import Array

CYCLE_BASIS_COUNT = 25  # resolves each hour of a day
MAX_CURVE_WEIGHTS = 600  # over all inputs, since the dense solve is cubic in the weights
BIN_COUNT = 256


class EffectGroup(IntEnum):
    """The effects of one group pool the evidence on their prior precisions."""

    CATEGORY = 0
    LINEAR = 1
    LOGARITHM = 2
    CURVE = 3
    CYCLE = 4
    RANDOM_EFFECT = 5
    STEPS = 6
    DRIFT = 7
    RANDOM_WALK = 8


class AdditiveTerms(NamedTuple):
    """The terms of an additive model, and the design matrix of their training columns."""

    terms: list[Term]
    design: AdditiveDesign

    @classmethod
    def from_terms(cls, terms: Sequence[Term], groups: Sequence[int] | np.ndarray) -> Self:
        """Build the design of ``terms``, whose `EffectGroup` values are ``groups``."""
        columns = [term.column for term in terms]
        return cls(list(terms), AdditiveDesign(columns, np.asarray(groups)))

    def drop_skewed_linear_terms(self) -> AdditiveTerms:
        """Drop the linear term of each long-tailed input, on which a log link would overflow."""
        grouped_terms = list(zip(self.terms, self.design.effect_groups, strict=True))
        long_tailed_inputs = {
            term.variable.input_index
            for term, group in grouped_terms
            if group == EffectGroup.LOGARITHM and _has_long_tail(term.variable)
        }
        kept = [
            (term, group)
            for term, group in grouped_terms
            if group != EffectGroup.LINEAR or term.variable.input_index not in long_tailed_inputs
        ]
        return AdditiveTerms.from_terms(*zip(*kept, strict=True))

    def add_time_terms(self, variable: Variable) -> AdditiveTerms:
        """Add a drift and a random walk in the time ``variable``."""
        knots = choose_knots(variable, TIME_KNOT_COUNT)
        terms = [make_drift_term(variable), make_random_walk_term(variable, knots, np.diff(knots))]
        groups = [*self.design.effect_groups, EffectGroup.DRIFT, EffectGroup.RANDOM_WALK]
        return AdditiveTerms.from_terms(self.terms + terms, groups)

    def add_monotone_terms(
        self, variables: list[Variable], signs: Mapping[int, int]
    ) -> AdditiveTerms:
        """Add terms for ``variables``, constrained to the direction of each input's sign."""
        terms = list(self.terms)
        groups = list(self.design.effect_groups)
        knots_by_input = {}
        for variable in (variable for variable in variables if len(variable.values) > 1):
            knots = knots_by_input[variable.input_index] = choose_monotone_knots(variable)
            smooth = build_additive_terms([variable])
            terms += [interpolate_term(term, knots) for term in smooth.terms]
            terms.append(make_random_walk_term(variable, knots, np.ones(len(knots) - 1)))
            groups += [*smooth.design.effect_groups, EffectGroup.STEPS]
        extended = AdditiveTerms.from_terms(terms, groups)
        if not knots_by_input:
            return extended
        constraints = [
            signs[input_index] * extended._compute_increments(input_index, knots)
            for input_index, knots in knots_by_input.items()
        ]
        return AdditiveTerms(terms, replace(extended.design, constraints=np.vstack(constraints)))

    def _compute_increments(self, input_index: int, knots: Array) -> Array:
        """Return the matrix that maps the dense weights to an input's steps between ``knots``."""
        increments = np.zeros((len(knots) - 1, self.design.dense_count))
        for term_index, (variable, basis, _) in enumerate(self.terms):
            if variable.input_index == input_index and isinstance(basis, NumericBasis):
                weight_indices = 1 + np.flatnonzero(self.design.effect_indices == term_index)
                increments[:, weight_indices] = np.diff(basis.compute_values(knots)[:, 1:], axis=0)
        return increments


def build_additive_terms(
    variables: list[Variable], max_basis_count: int | None = None
) -> AdditiveTerms:
    """Give each number a linear term, a logarithm and a smooth curve, and each level an effect.

    ``max_basis_count`` limits the features of one term. If there are more numbers than the dense
    solve can take, they get no terms, and are left to the other members.
    """
    numeric = [v for v in variables if v.variable_type in ("number", "date") and not v.cycle]
    if len(numeric) > MAX_DENSE_WEIGHTS:
        numeric = []
    curved = [variable for variable in numeric if len(variable.values) > 2]
    affordable_count = MAX_CURVE_WEIGHTS // max(len(curved), 1) - 1
    basis_count = min(affordable_count, CURVE_BASIS_COUNT, max_basis_count or CURVE_BASIS_COUNT)
    if basis_count <= 2:
        curved = []
    linear = BasisConfig("polynomial", min(2, max_basis_count or 2))
    curve = BasisConfig("cosine", basis_count, bins=BIN_COUNT)
    plan = {
        EffectGroup.CATEGORY: ([v for v in variables if v.variable_type == "category"], linear),
        EffectGroup.LINEAR: (numeric, linear),
        EffectGroup.LOGARITHM: (
            [variable for variable in curved if _spans_wide_ratio(variable)],
            replace(linear, function_set="log polynomial"),
        ),
        EffectGroup.CURVE: (curved, curve),
        EffectGroup.CYCLE: (
            [variable for variable in variables if variable.cycle],
            replace(curve, size=CYCLE_BASIS_COUNT),
        ),
        EffectGroup.RANDOM_EFFECT: ([v for v in variables if v.variable_type == "values"], linear),
    }
    terms = []
    groups = []
    for group, (group_variables, config) in plan.items():
        for variable in group_variables:
            if basis := build_basis(variable, config):
                terms.append(Term.from_basis(variable, basis, config.bins))
                groups.append(group)
    if not terms:
        return AdditiveTerms.from_terms([make_constant_term(variables[0])], [EffectGroup.CATEGORY])
    return AdditiveTerms.from_terms(terms, groups)


def _spans_wide_ratio(variable: Variable) -> bool:
    """Return whether a non-negative number's maximum exceeds `SKEW_RATIO` times its minimum."""
    is_number = variable.variable_type == "number"
    return bool(is_number and 0 <= SKEW_RATIO * variable.values[0] < variable.values[-1])


def _has_long_tail(variable: Variable) -> bool:
    """Return whether a number's maximum exceeds `SKEW_RATIO` times its mean."""
    mean = np.average(variable.values, weights=variable.counts)
    return bool(variable.values[-1] > SKEW_RATIO * mean)
