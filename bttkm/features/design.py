"""The choice of a basis for each variable, and its column for the inference engine."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bttkm.features.categorical import (
    LevelBasis,
    TableBasis,
    assign_feature_indices,
    make_indicator_table,
)
from bttkm.features.function_sets import (
    Cosines,
    Custom,
    Fourier,
    FunctionSet,
    Harmonics,
    Hats,
    Polynomials,
    Powers,
)
from bttkm.features.numeric import UNLIMITED, Functions, NumericBasis
from bttkm.features.transforms import compute_principal_transform, make_numeric_basis
from bttkm.features.variables import Variable, has_repeated_values
from bttkm.features.warp import (
    Warp,
    add_range_margin,
    compute_mean_and_std,
    compute_robust_range,
    compute_weighted_quantiles,
)
from bttkm.inference.column import Column
from bttkm.typing import Array

Basis = NumericBasis | LevelBasis | TableBasis
FUNCTIONS_PER_FEATURE = 1.3  # the cosines on the margins of the warp are partly redundant
WEEKDAY_COUNT = 7
MANY_LEVELS = 2500  # a matrix for each level is large, so more levels need more rows each


@dataclass(frozen=True)
class BasisConfig:
    """The hyperparameters of the features of every variable.

    Attributes
    ----------
    function_set : str or callable
        "cosine", "fourier", "polynomial", "log polynomial", "power" or the user's function.
        "legendre" gives orthonormal polynomials, and plain indicators for fewer than M levels.
    size : int
        M, the maximum number of features of a numeric input.
    centred : bool
        Whether feature 0 is the constant and the others are principal components.
    offset : float
        A constant that is added to every feature, unless they are principal components.
    bins : int or None
        The number of bins on which a numeric input is trained, or None for its exact values.
    rank_fraction : float
        The weight of the ranks in the `Warp` of the cosines.
    decay : float
        The rate at which higher orders are damped, so that the prior prefers smooth functions.
    min_level_rows : float
        A category with fewer rows per level gives its levels additive effects only.
    """

    function_set: str | Callable[[Array, int], Array]
    size: int
    centred: bool = True
    offset: float = 0.0
    bins: int | None = None
    rank_fraction: float = 0.5
    decay: float = 1.5
    min_level_rows: float = 0.0


class Term(NamedTuple):
    """One core's variable, its basis, and that basis evaluated on the training rows."""

    variable: Variable
    basis: Basis
    column: Column

    @classmethod
    def from_basis(cls, variable: Variable, basis: Basis, bins: int | None = None) -> Term:
        """Evaluate ``basis`` on ``variable``, whose values are merged into ``bins`` if given."""
        return cls(variable, basis, basis.build_column(variable, bins))

    def select_rows(self, row_indices: np.ndarray) -> Term:
        """Return the term with the same basis on the rows at ``row_indices``."""
        variable = self.variable._replace(codes=self.variable.codes[row_indices])
        column = Column(self.column.features, self.column.codes[row_indices])
        return Term(variable, self.basis, column)


def build_terms(variables: list[Variable], config: BasisConfig) -> list[Term]:
    """Return a term for each variable that has a basis, or one constant term if none has."""
    terms = []
    for variable in variables:
        if basis := build_basis(variable, config):
            terms.append(Term.from_basis(variable, basis, config.bins))
    return terms or [make_constant_term(variables[0])]


def make_constant_term(variable: Variable) -> Term:
    """Return a term of ``variable`` whose only feature is 1."""
    basis = NumericBasis(Functions(Harmonics(0)), np.ones((2, 1)))
    return Term.from_basis(variable, basis, bins=1)


def build_basis(variable: Variable, config: BasisConfig) -> Basis | None:
    """Return the basis that ``config`` gives ``variable``, or None if it would be constant."""
    is_centred = (
        config.centred or config.function_set == "cosine" or variable.variable_type == "category"
    )
    if not len(variable.values) or (is_centred and variable.distinct_count == 1):
        return None
    if config.function_set == "legendre" and not variable.cycle:
        return _build_legendre_basis(variable, config)
    if variable.variable_type in ("category", "values"):
        return _build_level_basis(variable, config)
    if is_centred:
        return _build_centred_basis(variable, config)
    return _build_uncentred_basis(variable, config)


def _build_level_basis(variable: Variable, config: BasisConfig) -> Basis:
    """Return one centred indicator for two levels, and one indicator per level for more."""
    if variable.distinct_count == 2:
        return TableBasis(assign_feature_indices(variable), make_indicator_table(variable))
    level_count = variable.distinct_count
    min_level_rows = config.min_level_rows * max(level_count / MANY_LEVELS, 1.0) ** 2
    has_rare_levels = len(variable.codes) < min_level_rows * level_count
    return LevelBasis.from_variable(variable, additive=has_rare_levels)


def _build_centred_basis(variable: Variable, config: BasisConfig) -> NumericBasis:
    """Return the constant and the principal components of the damped function set."""
    function_set, damping = _select_function_set(variable, config)
    feature_count = WEEKDAY_COUNT if variable.cycle == "weekday" else config.size
    transform = compute_principal_transform(variable, function_set, damping, feature_count)
    limits = UNLIMITED
    if isinstance(function_set, Cosines):
        limits = (float(variable.values[0]), float(variable.values[-1]))
        if len(variable.values) <= 2 * config.size and has_repeated_values(variable.counts):
            # So few values do not determine the cosines between them: interpolate linearly.
            features_at_knots = function_set.compute_functions(variable.values) @ transform
            function_set = Hats(variable.values)
            transform = np.vstack([np.eye(1, transform.shape[1]), features_at_knots])
            transform[1:, 0] = 0.0
    return make_numeric_basis(variable, Functions(function_set, variable.cycle, limits), transform)


def _build_uncentred_basis(variable: Variable, config: BasisConfig) -> NumericBasis:
    """Return the functions themselves plus ``config.offset``. Only Fourier's keep the constant."""
    function_set, damping = _select_function_set(variable, config)
    if isinstance(function_set, Fourier):
        norm = np.sqrt(1.0 + np.sum(damping**2) / 2)
        transform = np.diag(np.append(1.0, damping) / norm)[:, : config.size]
    else:
        function_count = function_set.compute_functions(variable.values[:1]).shape[1]
        transform = np.eye(function_count)[:, 1:]
    transform[0] += config.offset
    return make_numeric_basis(variable, Functions(function_set), transform)


def _build_legendre_basis(variable: Variable, config: BasisConfig) -> Basis | None:
    """Return orthonormal polynomials, or a constant and plain indicators for a small category."""
    if variable.variable_type in ("category", "values"):
        if variable.variable_type == "values" or variable.distinct_count >= config.size:
            return None
        indicators = np.eye(variable.distinct_count + 1)  # the last is for an unseen level
        table = np.column_stack([np.ones(len(indicators)), indicators])
        return TableBasis(assign_feature_indices(variable), table)
    polynomial_config = replace(config, function_set="polynomial")
    if len(variable.values) == 1:  # it varies only in whether it is missing
        return build_basis(variable, polynomial_config)
    polynomials = _make_polynomials(variable, polynomial_config)
    normalisers = np.sqrt(2.0 * np.arange(polynomials.degree + 1) + 1.0)
    return make_numeric_basis(variable, Functions(polynomials), np.diag(normalisers))


def _select_function_set(
    variable: Variable, config: BasisConfig
) -> tuple[FunctionSet, Array | float]:
    """Return the F functions of a numeric variable, and the damping of all but the first."""
    values = variable.values
    function_count = max(2, round(FUNCTIONS_PER_FEATURE * config.size))
    if variable.cycle == "weekday":
        return Harmonics(WEEKDAY_COUNT // 2), 1.0
    if variable.cycle:
        order = function_count // 2
        return Harmonics(order), _compute_harmonic_damping(order, config.decay)
    if config.function_set == "cosine" and len(values) > 1:
        warp = Warp.fit(values, variable.counts, config.rank_fraction)
        return Cosines(warp, function_count), np.arange(1.0, function_count) ** -config.decay
    if config.function_set == "fourier" and len(values) > 1:
        order = max(config.size // 2, 1)
        extremes = compute_weighted_quantiles(values, variable.counts, [0.0, 1.0])
        low, high = compute_robust_range(values, *extremes)
        return Fourier(low, high, order), _compute_harmonic_damping(order, config.decay)
    if config.function_set in ("polynomial", "log polynomial") and len(values) > 1:
        polynomials = _make_polynomials(variable, config)
        return polynomials, config.decay ** -np.arange(float(polynomials.degree))
    mean, std = compute_mean_and_std(values, variable.counts)
    if callable(config.function_set):
        return Custom(mean, std or 1.0, config.function_set, config.size), 1.0
    return Powers(mean, std or 1.0, config.size + 1), 1.0


def _compute_harmonic_damping(order: int, decay: float) -> Array:
    """Return ``k^−decay`` for the cosine and the sine of each k from 1 to ``order``."""
    return np.arange(1.0, order + 1).repeat(2) ** -decay


def _make_polynomials(variable: Variable, config: BasisConfig) -> Polynomials:
    """Return the polynomials on the robust range of ``variable``, with a margin.

    For "log polynomial" and a non-negative variable, their argument is an asinh whose scale is a
    tenth of the minimum, or the 10 % quantile of the positive values if the minimum is 0.
    """
    values = variable.values
    minimum, maximum = compute_robust_range(values, values[0], values[-1])
    low, high = add_range_margin(minimum, maximum, len(variable.codes))
    asinh_scale = 0.0
    if config.function_set == "log polynomial" and minimum >= 0.0:
        low = max(low, 0.8 * minimum)
        asinh_scale = 0.1 * minimum
        if not asinh_scale:
            asinh_scale = float(compute_weighted_quantiles(values[1:], variable.counts[1:], 0.1))
    return Polynomials(low, high, max(config.size - 1, 1), asinh_scale)
