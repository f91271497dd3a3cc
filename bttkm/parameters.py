"""The one validator of estimator parameters and method arguments."""

from collections.abc import Callable, Collection, Mapping
from math import isfinite
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from bttkm.errors import InputError, Option


class Constraint(NamedTuple):
    """A test of a value, with the ``description`` that completes "must be". ``|`` is the union."""

    description: str
    is_satisfied: Callable[[Any], bool]

    def __or__(self, other: Constraint) -> Constraint:
        return Constraint(
            f"{self.description}, or {other.description}",
            lambda value: self.is_satisfied(value) or other.is_satisfied(value),
        )


def is_number(value: Any) -> bool:
    """Return whether ``value`` is a finite real number, and not a bool."""
    is_real = isinstance(value, int | float | np.integer | np.floating)
    return is_real and not isinstance(value, bool) and isfinite(value)


def require_integer(minimum: int) -> Constraint:
    return Constraint(
        f"a whole number of at least {minimum}",
        lambda value: is_number(value) and isinstance(value, Integral) and int(value) >= minimum,
    )


def require_choice(*choices: Any) -> Constraint:
    return Constraint(
        " or ".join(map(repr, choices)),
        lambda value: (value is None or np.isscalar(value)) and value in choices,
    )


def require_subset(choices: Collection[str]) -> Constraint:
    return Constraint(
        f"a non-empty list of names from {list(choices)}",
        lambda value: (
            isinstance(value, list | tuple | set | frozenset | np.ndarray)
            and len(value) > 0
            and all(isinstance(name, str) and name in choices for name in value)
        ),
    )


NONE = require_choice(None)
BOOLEAN = require_choice(True, False)
POSITIVE = Constraint("a positive number", lambda value: is_number(value) and value > 0)
NON_NEGATIVE = Constraint("a number of at least 0", lambda value: is_number(value) and value >= 0)
FRACTION = Constraint("a number from 0 up to 1", lambda value: is_number(value) and 0 <= value < 1)
NONZERO_INTEGER = Constraint(
    "a whole number other than 0", lambda value: isinstance(value, Integral) and value != 0
)

# The names that mean the same in every estimator and method.
SHARED_CONSTRAINTS: Mapping[str, Constraint] = {
    **dict.fromkeys(["R_max", "M_max", "max_iter"], require_integer(1) | NONE),
    **dict.fromkeys(["n_samples", "n"], require_integer(1)),
    "verbose": BOOLEAN,
    "tol": NON_NEGATIVE,
    "feature_offset": Constraint("a number", is_number),
    "weights": require_choice("relative", "counts"),
    "level": Constraint("between 0 and 1", lambda value: is_number(value) and 0 < value < 1),
    "goal": require_choice("explore", "min", "max"),
    "n_jobs": NONZERO_INTEGER | NONE,
}


def check_parameters(
    parameters: Mapping[str, Any], constraints: Mapping[str, Constraint] = SHARED_CONSTRAINTS
) -> None:
    """Raise `InputError` for the first of ``parameters`` that violates its constraint, if any."""
    for name, value in parameters.items():
        constraint = constraints.get(name)
        if constraint and not constraint.is_satisfied(value):
            raise InputError(Option(name), f" must be {constraint.description}; got {value!r}.")
