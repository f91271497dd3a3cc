"""Sets of F functions g of one number. Function 0 is the constant 1 in each.

For values ``x`` (n,), every set has these methods:

``compute_functions(x)``
    g (n, F).
``compute_with_pairs(x)``
    g, and the K pair functions ψ (n, K) that span the products ``g_a g_b``. K is far below F².
``compute_products()``
    The coefficients P (K, F, F) in ``g_a g_b = Σ_k ψ_k P[k, a, b]``.

`Custom` has only the first. A set with ``compute_coordinate(x)``, which maps into [0, 1], is smooth
in that coordinate and may be trained on bins of it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from bttkm.errors import InputError
from bttkm.features.warp import Warp, standardise_values
from bttkm.typing import Array

PERIOD_FRACTION = 2 / 3  # of one period of `Fourier`, that the training range covers


@dataclass(frozen=True)
class Cosines:
    """``cos(π k u)`` for k < ``size``, where ``u = warp(x)``."""

    warp: Warp
    size: int

    def compute_coordinate(self, x: Array) -> Array:
        return self.warp(x)

    def compute_functions(self, x: Array) -> Array:
        return _compute_cosines(self.warp(x), self.size)

    def compute_with_pairs(self, x: Array) -> tuple[Array, Array]:
        pairs = _compute_cosines(self.warp(x), 2 * self.size - 1)
        return pairs[:, : self.size], pairs

    def compute_products(self) -> Array:
        """Return P from the identity ``2 cos a cos b = cos(a + b) + cos(a − b)``."""
        k, a, b = np.ogrid[: 2 * self.size - 1, : self.size, : self.size]
        return np.where(k == a + b, 0.5, 0.0) + np.where(k == abs(a - b), 0.5, 0.0)


def _compute_cosines(u: Array, count: int) -> Array:
    """Return ``cos(π k u)`` (n, count), with one call of `numpy.cos`.

    Each step doubles the highest order m, by ``cos(m + k) = 2 cos m cos k − cos(m − k)``.
    """
    table = np.empty((count, len(u)))
    table[0] = 1.0
    table[1] = np.cos(np.pi * u)
    order = 1
    while order + 1 < count:
        new_count = min(order, count - 1 - order)
        new_rows = table[order + 1 : order + 1 + new_count]
        np.multiply(table[1 : new_count + 1], 2.0 * table[order], out=new_rows)
        new_rows -= table[order - new_count : order][::-1]
        order += new_count
    return table.T


@dataclass(frozen=True)
class Harmonics:
    """1, then ``cos 2πku`` and ``sin 2πku`` for 1 ≤ k ≤ ``order``, of a phase u in [0, 1)."""

    order: int

    def compute_coordinate(self, x: Array) -> Array:
        return x

    def compute_functions(self, x: Array) -> Array:
        exponentials = np.vander(np.exp(2j * np.pi * x), self.order + 1, increasing=True)
        cosines_and_sines = np.ascontiguousarray(exponentials).view(float)
        return np.delete(cosines_and_sines, 1, axis=1)  # sin 0

    def compute_with_pairs(self, x: Array) -> tuple[Array, Array]:
        pairs = Harmonics(2 * self.order).compute_functions(x)
        return pairs[:, : 2 * self.order + 1], pairs

    def compute_products(self) -> Array:
        pair_count = 4 * self.order + 1
        return _solve_products(*self.compute_with_pairs(np.arange(pair_count) / pair_count))


@dataclass(frozen=True)
class Fourier:
    """`Harmonics` on ``low`` to ``high``. That is part of a period, so the two ends may differ."""

    low: float
    high: float
    order: int

    def compute_coordinate(self, x: Array) -> Array:
        return (np.clip(x, self.low, self.high) - self.low) / (self.high - self.low)

    def compute_functions(self, x: Array) -> Array:
        phases = PERIOD_FRACTION * self.compute_coordinate(x)
        return Harmonics(self.order).compute_functions(phases)

    def compute_with_pairs(self, x: Array) -> tuple[Array, Array]:
        phases = PERIOD_FRACTION * self.compute_coordinate(x)
        return Harmonics(self.order).compute_with_pairs(phases)

    def compute_products(self) -> Array:
        return Harmonics(self.order).compute_products()


@dataclass(frozen=True)
class Polynomials:
    """The Legendre polynomials up to ``degree`` on ``low`` to ``high``.

    Unless ``asinh_scale`` is 0, they are in ``asinh(x / asinh_scale)``, a logarithm that allows 0.
    """

    low: float
    high: float
    degree: int
    asinh_scale: float = 0.0

    def compute_coordinate(self, x: Array) -> Array:
        limits = np.array([self.low, self.high])
        x = np.clip(x, self.low, self.high)
        if self.asinh_scale:
            x = np.arcsinh(standardise_values(x, 0.0, self.asinh_scale))
            limits = np.arcsinh(standardise_values(limits, 0.0, self.asinh_scale))
        return (x - limits[0]) / (limits[1] - limits[0])

    def compute_functions(self, x: Array) -> Array:
        return legendre.legvander(2.0 * self.compute_coordinate(x) - 1.0, self.degree)

    def compute_with_pairs(self, x: Array) -> tuple[Array, Array]:
        pairs = legendre.legvander(2.0 * self.compute_coordinate(x) - 1.0, 2 * self.degree)
        return pairs[:, : self.degree + 1], pairs

    def compute_products(self) -> Array:
        nodes, _ = legendre.leggauss(2 * self.degree + 1)
        pairs = legendre.legvander(nodes, 2 * self.degree)
        return _solve_products(pairs[:, : self.degree + 1], pairs)


def _solve_products(functions: Array, pairs: Array) -> Array:
    """Solve for P (K, F, F), given g (K, F) and an invertible ψ (K, K) at the same K points."""
    pointwise_products = np.einsum("na,nb->nab", functions, functions)
    products = np.linalg.inv(pairs) @ pointwise_products.swapaxes(0, 1)
    return products.swapaxes(0, 1)


@dataclass(frozen=True)
class Hats:
    """1, then for each knot the piecewise linear function that is 1 there and 0 at the others."""

    knots: Array

    def compute_functions(self, x: Array) -> Array:
        knot_indices = np.arange(len(self.knots))
        fractional_indices = np.interp(x, self.knots, knot_indices)
        hats = np.maximum(1.0 - np.abs(fractional_indices[:, None] - knot_indices), 0.0)
        return np.column_stack([np.ones(len(x)), hats])

    def compute_with_pairs(self, x: Array) -> tuple[Array, Array]:
        functions = self.compute_functions(x)
        hats = functions[:, 1:]
        return functions, np.hstack([hats**2, hats[:, 1:] * hats[:, :-1]])

    def compute_products(self) -> Array:
        """Return P. Only adjacent hats overlap, and the hats sum to the constant."""
        at_knots = self.compute_functions(self.knots)
        squares = at_knots[:, :, None] * at_knots[:, None, :]
        cross_terms = at_knots[1:, :, None] * at_knots[:-1, None, :]
        return np.concatenate([squares, cross_terms + cross_terms.swapaxes(1, 2)])


@dataclass(frozen=True)
class Powers:
    """1, then the thesis's features ``z⁰ … z^(size−2)`` at unit norm, for the standardised z."""

    centre: float
    scale: float
    size: int

    def compute_functions(self, x: Array) -> Array:
        return self.compute_with_pairs(x)[0]

    def compute_with_pairs(self, x: Array) -> tuple[Array, Array]:
        z = standardise_values(x, self.centre, self.scale)
        power_count = self.size - 1
        # For |z| > 1, the powers of 1/z in reverse order have the same direction, and no overflow.
        is_large = np.abs(z) > 1.0
        bases = np.divide(1.0, z, out=z.copy(), where=is_large)
        powers = np.vander(bases, power_count, increasing=True)
        signs = np.sign(z[is_large, None]) ** (power_count - 1)
        powers[is_large] = powers[is_large, ::-1] * signs
        powers /= np.linalg.norm(powers, axis=1, keepdims=True)
        low_products = powers[:, :1] * powers
        high_products = powers[:, -1:] * powers[:, 1:]
        pairs = np.column_stack([np.ones(len(z)), powers, low_products, high_products])
        return pairs[:, : self.size], pairs

    def compute_products(self) -> Array:
        """Return P. Unless a or b is 0, the product ``g_a g_b`` depends only on a + b."""
        k, a, b = np.ogrid[: 3 * self.size - 3, : self.size, : self.size]
        pair_indices = np.where(a * b == 0, a + b, self.size + a + b - 2)
        return (k == pair_indices).astype(float)


@dataclass(frozen=True)
class Custom:
    """1, then the user's ``function(z, size)``: (n, M) features of the standardised z."""

    centre: float
    scale: float
    function: Callable[[Array, int], Array]
    size: int

    def compute_functions(self, x: Array) -> Array:
        z = standardise_values(x, self.centre, self.scale)
        features = np.asarray(self.function(z, self.size))
        has_valid_shape = features.ndim == 2 and len(features) == len(x) and features.size > 0
        if not has_valid_shape or not np.isfinite(features).all():
            raise InputError(
                "basis(x, M) must return finite numbers, one row for each value and one column "
                f"for each feature; it gave shape {features.shape} for {len(x)} values."
            )
        return np.column_stack([np.ones(len(x)), features])


FunctionSet = Cosines | Harmonics | Fourier | Polynomials | Hats | Powers | Custom
