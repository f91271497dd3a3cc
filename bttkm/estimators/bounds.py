"""Parsing a user's ``bounds`` into the distribution of each input."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bttkm.data.column import UNSEEN
from bttkm.data.schema import Schema
from bttkm.errors import InputError, Option
from bttkm.explain.region import Region
from bttkm.features.calendar import DAY
from bttkm.features.marginal import MAX_DISCRETE_VALUES, Marginal
from bttkm.model.background import BackgroundData
from bttkm.typing import Array

PANEL_COUNT = 64  # of the composite Gauss–Legendre rule over a range, which may contain kinks
PANEL_NODE_COUNT = 8
MAX_VALUE_COUNT = 4096  # that represent a date range, a sample or a discrete distribution
MAX_LISTED_NAMES = 12


class Bound(NamedTuple):
    """One parsed entry of ``bounds``: the ``marginal`` for Sobol indices, and its type.

    A continuous input may take any value within the marginal's limits, and any other only its
    values. A uniform one is a range ``(low, high)``.
    """

    marginal: Marginal
    is_continuous: bool = False
    is_uniform: bool = False


def get_input_index(schema: Schema, input: Any) -> int:
    """Return the index of the ``input`` that is given by its name or its index."""
    names = schema.names
    if isinstance(input, str) and input in names:
        return names.index(input)
    if isinstance(input, int | np.integer) and 0 <= input < len(names):
        return int(input)
    listing = ", ".join(map(repr, names[:MAX_LISTED_NAMES]))
    if len(names) > MAX_LISTED_NAMES:
        listing += ", …"
    raise InputError(f"The model has no input {input!r}. Its inputs are {listing}.")


def parse_bounds(schema: Schema, bounds: Any) -> dict[int, Bound]:
    """Return the `Bound` of each input that the mapping ``bounds`` names, by the input's index."""
    if not isinstance(bounds, Mapping | None):
        raise InputError(
            Option("bounds"),
            " must map an input's name to (low, high), a list of values or a SciPy distribution.",
        )
    entries = {get_input_index(schema, input): entry for input, entry in (bounds or {}).items()}
    return {
        index: _BoundParser(schema, index, entry).parse_entry() for index, entry in entries.items()
    }


def build_region(schema: Schema, bounds: Any, background: BackgroundData, limits: Array) -> Region:
    """Return the region of ``bounds``. Other inputs have their levels or their ``limits`` (2, D).

    Such an input stays a whole number, or a whole day, if all of its training values were. One that
    had at most two values keeps them.
    """
    parsed_bounds = parse_bounds(schema, bounds)
    steps = np.zeros(len(schema.column_types))
    marginals = []
    distributions = {}
    for index, column_type in enumerate(schema.column_types):
        values = background.get_marginal(index).values
        if not np.isnan(values).all():
            values = values[~np.isnan(values)]
        bound = parsed_bounds.get(index)
        if not bound or column_type == "date":
            units = (DAY, 1.0) if column_type == "date" else (1.0,)
            steps[index] = max((unit for unit in units if not (values % unit).any()), default=0.0)
        if bound:
            marginal = bound.marginal
            marginals.append(
                marginal if bound.is_continuous else Marginal.from_values(marginal.values)
            )
            if not bound.is_uniform:
                distributions[index] = marginal
        elif levels := schema.levels[index]:
            marginals.append(Marginal.from_values(np.arange(float(len(levels)))))
        else:
            input_limits = tuple(limits[:, index]) if len(values) > 2 else None
            marginals.append(Marginal.from_values(values, input_limits))
    return Region(marginals, steps, distributions)


class _BoundParser:
    """Parses the ``entry`` of ``bounds`` for the input at ``index``."""

    def __init__(self, schema: Schema, index: int, entry: Any) -> None:
        self._schema = schema
        self._index = index
        self._entry = entry
        self._column_type = schema.column_types[index]

    def parse_entry(self) -> Bound:
        entry = self._entry
        # SciPy's frozen distributions have ppf, and its random variables have icdf.
        if quantile_function := getattr(type(entry), "ppf", getattr(type(entry), "icdf", None)):
            return self._parse_distribution(quantile_function)
        is_category = self._column_type == "category"
        expected = "a list of its levels" if is_category else "(low, high), or a list of values"
        is_collection = np.iterable(entry) and not isinstance(entry, str | Mapping)
        items = list(entry) if is_collection else []
        if not items or any(np.iterable(item) and not isinstance(item, str) for item in items):
            raise self._make_error(f"which needs {expected}")
        values = self._encode_values(items)
        if not is_category and len(values) == 2 and not isinstance(entry, set | frozenset):
            return self._parse_range(*values.tolist())
        if not is_category and isinstance(entry, tuple):
            raise self._make_error(f"which needs {expected}")
        return self._make_discrete_bound(values, np.full(len(values), 1.0 / len(values)))

    def _parse_range(self, low: float, high: float) -> Bound:
        if low > high:
            raise self._make_error("but low must not be above high")
        if low == high:
            return Bound(Marginal.from_values(np.array([low])))
        if self._column_type == "date":
            # Steps of the golden ratio resonate with none of a date's cycles.
            fractions = np.sort((np.arange(MAX_VALUE_COUNT) * (np.sqrt(5.0) - 1.0) / 2 + 0.5) % 1.0)
            rule = Marginal.from_values(fractions)
        else:
            rule = _build_quadrature_rule()
        marginal = Marginal(low + (high - low) * rule.values, rule.weights, (low, high))
        return Bound(marginal, is_continuous=True, is_uniform=True)

    def _parse_distribution(self, quantile_function: Any) -> Bound:
        """A distribution is discrete if its quantiles repeat, or are all whole numbers."""
        if self._column_type == "date":
            raise self._make_error("but a date needs (low, high), or a list of values")
        rule = _build_quadrature_rule()
        try:
            quantiles = np.asarray(
                quantile_function(self._entry, rule.values[:, np.newaxis]), float
            )
        except TypeError, ValueError:
            quantiles = np.empty(0)
        if quantiles.shape != (len(rule.values), 1) or not np.isfinite(quantiles).all():
            raise self._make_error("which needs a distribution with valid scalar parameters")
        quantiles = quantiles[:, 0]
        is_whole = not (quantiles % 1.0).any()
        if not is_whole and np.diff(quantiles).all() and self._column_type != "category":
            support = np.array(self._entry.support(), float)
            low, high = np.where(np.isfinite(support), support, quantiles[[0, -1]]).tolist()
            return Bound(Marginal(quantiles, rule.weights, (low, high)), is_continuous=True)
        levels = (np.arange(MAX_VALUE_COUNT) + 0.5) / MAX_VALUE_COUNT
        values = np.union1d(quantiles, quantile_function(self._entry, levels))
        weights = np.diff(self._entry.cdf(values[:-1]), prepend=0.0, append=1.0)
        return self._make_discrete_bound(self._encode_values(values.tolist()), weights)

    def _make_discrete_bound(self, values: Array, weights: Array) -> Bound:
        """Merge repeated values. Many numbers stand for the whole range that they span."""
        marginal = Marginal.from_sample(values, weights)
        if self._column_type != "category" and len(marginal.values) > MAX_DISCRETE_VALUES:
            limits = (float(values.min()), float(values.max()))
            marginal = marginal.subsample(MAX_VALUE_COUNT)._replace(limits=limits)
        return Bound(marginal)

    def _encode_values(self, items: list[Any]) -> Array:
        finite_error = self._make_error(f"which needs finite {self._column_type}s")
        try:
            values = self._schema.encode_column(items, self._index)
        except InputError:
            raise finite_error from None
        if self._column_type == "category":
            unknown = np.flatnonzero(np.isnan(values) | (values == UNSEEN))
            if len(unknown):
                raise self._make_error(f"but training had no level {items[unknown[0]]!r}")
        elif np.isnan(values).any():
            raise finite_error
        return values

    def _make_error(self, cause: str) -> InputError:
        name = self._schema.names[self._index]
        return InputError(Option("bounds"), f" has {self._entry!r:.80} for {name!r}, {cause}.")


def _build_quadrature_rule() -> Marginal:
    """Return the composite Gauss–Legendre rule for the uniform distribution on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(PANEL_NODE_COUNT)
    values = np.add.outer(np.arange(PANEL_COUNT), 0.5 * (nodes + 1.0)).ravel() / PANEL_COUNT
    return Marginal(values, np.tile(weights, PANEL_COUNT) / (2 * PANEL_COUNT))
