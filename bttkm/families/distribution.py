"""Predictive distributions that are defined by their quantiles, with SciPy's frozen interface."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, logit

from bttkm.errors import InputError
from bttkm.typing import Array

MAX_LOGIT = 40.0  # of the level of the outermost knots
MIN_ZERO_PROBABILITY = 1e-12  # keeps ``logpdf(0)`` finite for a target that was never 0


class FrozenDistribution(ABC):
    """The methods of a frozen `scipy.stats` distribution that follow from the abstract ones."""

    @abstractmethod
    def mean(self) -> Array: ...

    @abstractmethod
    def std(self) -> Array: ...

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Array:
        """Return the probability of a value of at most ``x``."""

    @abstractmethod
    def ppf(self, q: ArrayLike) -> Array:
        """Return the quantile at the level ``q``, or NaN if ``q`` is outside [0, 1]."""

    @abstractmethod
    def logpdf(self, x: ArrayLike) -> Array:
        """Return the log density, or the log probability where ``x`` has a point mass."""

    def var(self) -> Array:
        return self.std() ** 2

    def median(self) -> Array:
        return self.ppf(0.5)

    def sf(self, x: ArrayLike) -> Array:
        return 1.0 - self.cdf(x)

    def isf(self, q: ArrayLike) -> Array:
        return self.ppf(1.0 - np.asarray(q, float))

    def pdf(self, x: ArrayLike) -> Array:
        return np.exp(self.logpdf(x))

    def interval(self, confidence: ArrayLike) -> tuple[Array, Array]:
        """Return the ends of the central interval that has the probability ``confidence``."""
        confidence = np.asarray(confidence, float)
        if np.any((confidence < 0) | (confidence > 1)):
            raise InputError(f"confidence must be between 0 and 1 inclusive; got {confidence}.")
        tail = 0.5 * (1.0 - confidence)
        return self.ppf(tail), self.ppf(1.0 - tail)

    def rvs(self, size: Any = None, random_state: Any = None) -> Array:
        """Return independent draws of shape ``size``, which must end in the shape of `mean`."""
        shape = self.mean().shape
        size = shape if size is None else tuple(np.atleast_1d(size).tolist())
        padded_size = (1,) * (len(shape) - len(size)) + size
        axes = zip(shape, padded_size[-len(shape) :], strict=True)
        if any(length not in (1, requested) for length, requested in axes):
            raise InputError(f"size={size} does not match the distribution's shape {shape}.")
        is_generator = hasattr(random_state, "uniform")
        rng = random_state if is_generator else np.random.default_rng(random_state)
        return self.ppf(rng.uniform(size=size)).reshape(size)


def compute_knot_products(logits: Array) -> Array:
    """Return ``E[h_j h_k]`` under the logistic distribution, for the hat functions on ``logits``.

    Its row sums are ``E[h_j]``, so they give the mean of any piecewise linear quantile function.
    """
    nodes, weights = np.polynomial.legendre.leggauss(24)
    right = 0.5 * (nodes + 1.0)
    left = 1.0 - right
    widths = np.diff(logits)[:, None]
    grid = logits[:-1, None] + widths * right
    mass = expit(grid) * expit(-grid) * widths * weights
    mass /= mass.sum()
    diagonal = np.r_[mass @ left**2, 0.0] + np.r_[0.0, mass @ right**2]
    off_diagonal = np.diag(mass @ (right * left), 1)
    return np.diag(diagonal) + off_diagonal + off_diagonal.T


class QuantileDistribution(FrozenDistribution):
    """One distribution for each row, whose quantile is piecewise linear in the logit of the level.

    Both tails are therefore exponential. Arguments broadcast against the rows, which are the last
    axis: ``ppf([[0.1], [0.9]])`` has the shape (2, rows).

    Parameters
    ----------
    mean : ndarray of shape (rows,)
        The predicted mean. It is estimated apart from the quantiles, and may differ from theirs.
    knots : ndarray of shape (rows, K)
        The quantiles at the levels ``expit(logits)``, minus ``origin``. Subtracting the origin
        preserves the digits of a narrow distribution that is far from zero.
    logits : ndarray of shape (K,)
    limits : (float, float)
        No quantile lies outside them.
    """

    def __init__(
        self,
        mean: Array,
        knots: Array,
        logits: Array,
        limits: tuple[float, float],
        origin: Array | float = 0.0,
    ) -> None:
        self._mean = mean
        self._knots = knots
        self._logits = logits
        self._low, self._high = limits
        self._origin = origin

    def mean(self) -> Array:
        return self._mean

    def std(self) -> Array:
        return self._compute_knot_moments()[1]

    def ppf(self, q: ArrayLike) -> Array:
        q = np.asarray(q, float)
        quantiles = np.clip(self._compute_quantiles(q), self._low, self._high)
        quantiles = np.where(q == 1.0, self._high, np.where(q == 0.0, self._low, quantiles))
        return np.where((q >= 0.0) & (q <= 1.0), quantiles, np.nan)

    def cdf(self, x: ArrayLike) -> Array:
        x = np.asarray(x, float)
        return np.where(x < self._low, 0.0, np.where(x >= self._high, 1.0, self._compute_cdf(x)))

    def logpdf(self, x: ArrayLike) -> Array:
        logits, slopes = self._invert_quantiles(np.asarray(x, float))
        with np.errstate(divide="ignore", invalid="ignore"):
            return log_expit(logits) + log_expit(-logits) - np.log(slopes)

    def _compute_knot_moments(self) -> tuple[Array, Array]:
        """Return the mean (minus the origin) and the std of the piecewise linear part."""
        products = compute_knot_products(self._logits)
        mean = self._knots @ products.sum(axis=1)
        unit = np.ptp(self._knots, axis=1) + 1e-300  # avoids overflow in the squares
        centred = (self._knots - mean[:, None]) / unit[:, None]
        return mean, unit * np.sqrt(np.einsum("nk,nk->n", centred @ products, centred))

    def _compute_quantiles(self, levels: Array) -> Array:
        logits = np.clip(logit(np.clip(levels, 0.0, 1.0)), -MAX_LOGIT, MAX_LOGIT)
        segments = np.clip(np.searchsorted(self._logits, logits), 1, len(self._logits) - 1)
        starts, slopes = self._get_segments(segments)
        return self._origin + starts + slopes * (logits - self._logits[segments - 1])

    def _compute_cdf(self, x: Array) -> Array:
        return expit(self._invert_quantiles(x)[0])

    def _invert_quantiles(self, x: Array) -> tuple[Array, Array]:
        """Return the logit of the level of ``x``, and the quantile function's slope there."""
        x = x - self._origin
        shape = np.broadcast_shapes(x.shape, self._mean.shape)
        segments = sum((knot <= x for knot in self._knots.T[1:-1]), np.ones(shape, int))
        starts, slopes = self._get_segments(segments)
        with np.errstate(over="ignore"):
            return self._logits[segments - 1] + (x - starts) / slopes, slopes

    def _get_segments(self, segments: np.ndarray) -> tuple[Array, Array]:
        """Return each row's knot ``segments − 1``, and the slope from it to knot ``segments``."""
        rows = np.arange(len(self._mean))
        starts = self._knots[rows, segments - 1]
        increments = np.maximum(self._knots[rows, segments] - starts, 1e-300)
        return starts, increments / (self._logits[segments] - self._logits[segments - 1])


class HurdleDistribution(QuantileDistribution):
    """0 with the probability ``zero_probability``, and else a positive `QuantileDistribution`."""

    _rounding_bias = 0.0  # the mean of a positive value minus its continuous part

    def __init__(
        self,
        mean: Array,
        knots: Array,
        logits: Array,
        limits: tuple[float, float],
        zero_probability: Array,
    ) -> None:
        super().__init__(mean, knots, logits, limits)
        self._zero_probability = zero_probability

    def std(self) -> Array:
        positive_mean, positive_std = self._compute_knot_moments()
        between_std = np.sqrt(self._zero_probability) * (positive_mean + self._rounding_bias)
        return np.sqrt(1.0 - self._zero_probability) * np.hypot(positive_std, between_std)

    def logpdf(self, x: ArrayLike) -> Array:
        x = np.asarray(x, float)
        log_zero = np.log(np.maximum(self._zero_probability, MIN_ZERO_PROBABILITY))
        log_positive = self._compute_positive_logpdf(x) + np.log1p(-self._zero_probability)
        return np.where(x <= 0, np.where(x == 0, log_zero, -np.inf), log_positive)

    def _compute_positive_logpdf(self, x: Array) -> Array:
        return super().logpdf(x)

    def _compute_positive_quantiles(self, levels: Array) -> Array:
        return super()._compute_quantiles(levels)

    def _compute_quantiles(self, levels: Array) -> Array:
        positive_levels = (levels - self._zero_probability) / (1.0 - self._zero_probability)
        is_zero = (positive_levels <= 0.0) & (self._zero_probability > 0.0)
        return np.where(is_zero, 0.0, self._compute_positive_quantiles(positive_levels))

    def _compute_cdf(self, x: Array) -> Array:
        positive_cdf = np.where(x <= 0, 0.0, super()._compute_cdf(x))
        return self._zero_probability + (1.0 - self._zero_probability) * positive_cdf


class CountDistribution(HurdleDistribution):
    """A `HurdleDistribution` whose positive part is rounded up to an integer."""

    _rounding_bias = 0.5

    def _compute_positive_logpdf(self, x: Array) -> Array:
        """Return ``ln(σ(b) − σ(a)) = ln σ(b) + ln σ(−a) + ln(1 − exp(a − b))``."""
        upper = np.where(x == self._high, np.inf, self._invert_quantiles(x)[0])
        lower = np.where(x - 1 < self._low, -np.inf, self._invert_quantiles(x - 1.0)[0])
        with np.errstate(divide="ignore", invalid="ignore"):
            log_mass = log_expit(upper) + log_expit(-lower) + np.log(-np.expm1(lower - upper))
            return np.where((x % 1 > 0) | np.isinf(x), -np.inf, log_mass)

    def _compute_positive_quantiles(self, levels: Array) -> Array:
        return np.maximum(np.ceil(super()._compute_positive_quantiles(levels)), 1.0)

    def _compute_cdf(self, x: Array) -> Array:
        return super()._compute_cdf(np.floor(x))
