"""Standard test functions for surrogates, each with the range of every input."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from bttkm.typing import Array


class Function(NamedTuple):
    """A test function. ``formula`` takes one array for each input of ``bounds``, in that order.

    A function that is not smooth has a kink in the middle of each input's range.
    """

    formula: Callable[..., Array]
    bounds: dict[str, tuple[float, float]]
    is_smooth: bool = True

    def __call__(self, X: pd.DataFrame) -> Array:
        return self.formula(*X[list(self.bounds)].to_numpy(float).T)

    def from_unit_cube(self, points: Array) -> pd.DataFrame:
        """Map ``points`` of shape (rows, inputs) from the unit cube to a table in the bounds."""
        lower, upper = np.array(list(self.bounds.values())).T
        return pd.DataFrame(lower + points * (upper - lower), columns=list(self.bounds))

    def to_unit_cube(self, X: pd.DataFrame) -> Array:
        """Map the table ``X`` from the bounds to the unit cube."""
        lower, upper = np.array(list(self.bounds.values())).T
        return (X[list(self.bounds)].to_numpy(float) - lower) / (upper - lower)


def _evaluate_borehole(*x: Array) -> Array:
    rw, r, Tu, Hu, Tl, Hl, L, Kw = x
    log = np.log(r / rw)
    return 2 * np.pi * Tu * (Hu - Hl) / (log * (1 + 2 * L * Tu / (log * rw**2 * Kw) + Tu / Tl))


def _evaluate_piston(*x: Array) -> Array:
    M, S, V0, k, P0, Ta, T0 = x
    force = P0 * S + 19.62 * M - k * V0 / S
    gas = P0 * V0 * Ta / T0
    volume = S / (2 * k) * (np.sqrt(force**2 + 4 * k * gas) - force)
    return 2 * np.pi * np.sqrt(M / (k + S**2 * gas / volume**2))


def _evaluate_wing_weight(*x: Array) -> Array:
    Sw, Wfw, A, sweep, q, taper, tc, Nz, Wdg, Wp = x
    cosine = np.cos(np.radians(sweep))
    shape = (A / cosine**2) ** 0.6 * taper**0.04 * (100 * tc / cosine) ** -0.3
    return 0.036 * Sw**0.758 * Wfw**0.0035 * q**0.006 * shape * (Nz * Wdg) ** 0.49 + Sw * Wp


def _evaluate_circuit(*x: Array) -> Array:
    Rb1, Rb2, Rf, Rc1, Rc2, beta = x
    base = 12 * Rb2 / (Rb1 + Rb2)
    load = beta * (Rc2 + 9)
    return ((base + 0.74) * load + 11.35 * Rf + 0.74 * Rf * load / Rc1) / (load + Rf)


def _evaluate_ishigami(*x: Array) -> Array:
    return np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2


def _evaluate_sobol_g(*x: Array) -> Array:
    a = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])[:, None]
    return np.prod((np.abs(4 * np.array(x) - 2) + a) / (1 + a), axis=0)


def _evaluate_friedman(*x: Array) -> Array:
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def _evaluate_branin(*x: Array) -> Array:
    valley = x[1] - 5.1 * (x[0] / (2 * np.pi)) ** 2 + 5 * x[0] / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x[0]) + 10


def _evaluate_hartmann(*x: Array) -> Array:
    sharpness = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    distances = sharpness * (np.transpose(x)[:, None] - 1e-4 * np.array(centres)) ** 2
    return -np.exp(-distances.sum(axis=2)) @ [1.0, 1.2, 3.0, 3.2]


def _make_cube_bounds(
    input_count: int, lower: float = 0.0, upper: float = 1.0
) -> dict[str, tuple[float, float]]:
    return {f"x{index + 1}": (lower, upper) for index in range(input_count)}


FUNCTIONS = {
    "borehole": Function(
        _evaluate_borehole,
        {"rw": (0.05, 0.15), "r": (100, 50_000), "Tu": (63_070, 115_600), "Hu": (990, 1110)}
        | {"Tl": (63.1, 116), "Hl": (700, 820), "L": (1120, 1680), "Kw": (9855, 12_045)},
    ),
    "piston": Function(
        _evaluate_piston,
        {"M": (30, 60), "S": (0.005, 0.02), "V0": (0.002, 0.01), "k": (1000, 5000)}
        | {"P0": (90_000, 110_000), "Ta": (290, 296), "T0": (340, 360)},
    ),
    "wing_weight": Function(
        _evaluate_wing_weight,
        {"Sw": (150, 200), "Wfw": (220, 300), "A": (6, 10), "sweep": (-10, 10), "q": (16, 45)}
        | {"taper": (0.5, 1), "tc": (0.08, 0.18), "Nz": (2.5, 6), "Wdg": (1700, 2500)}
        | {"Wp": (0.025, 0.08)},
    ),
    "circuit": Function(
        _evaluate_circuit,
        {"Rb1": (50, 150), "Rb2": (25, 70), "Rf": (0.5, 3), "Rc1": (1.2, 2.5)}
        | {"Rc2": (0.25, 1.2), "beta": (50, 300)},
    ),
    "ishigami": Function(_evaluate_ishigami, _make_cube_bounds(3, -np.pi, np.pi)),
    "sobol_g": Function(_evaluate_sobol_g, _make_cube_bounds(8), is_smooth=False),
    "friedman": Function(_evaluate_friedman, _make_cube_bounds(5)),
    "branin": Function(_evaluate_branin, {"x1": (-5, 10), "x2": (0, 15)}),
    "hartmann": Function(_evaluate_hartmann, _make_cube_bounds(3)),
}
