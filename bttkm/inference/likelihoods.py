"""Likelihoods. Each gives every row a precision ω and a pseudo-target z, and has an ELBO term.

A likelihood is immutable and holds only its own parameters. The arguments ``mean`` and
``variance``, both (N,), are E[f] and Var[f] at each row.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.special import expit, exprel, log_expit

from bttkm.inference.gamma import Gamma
from bttkm.typing import Array

MAX_NOISE_PRECISION = 1e10  # above this, Var[f] = H − G² is rounding error
MAX_LOGIT_STEP = 3.0  # the largest distance between a row's pseudo-target and its log-odds
MAX_LOG_MEAN = 30.0  # the largest |f| under a log link, for a target of order 1


class Observations(NamedTuple):
    """The ``targets`` and frequency ``weights`` of the rows, and the known ``offset`` of f.

    A row of weight zero is held out. The network models ``f − offset``, so its prior mean need not
    be the mean of the data.
    """

    targets: Array
    weights: Array
    offset: Array | float = 0.0

    def select_rows(self, rows: np.ndarray | slice) -> Observations:
        """Return the observations at ``rows``: indices, a mask or a slice."""
        offset = self.offset[rows] if isinstance(self.offset, np.ndarray) else self.offset
        return Observations(self.targets[rows], self.weights[rows], offset)


class Likelihood(Protocol):
    """A model of the targets given f, which the cores see as ``z ~ N(f, 1/ω)``."""

    @property
    def precision(self) -> float:
        """τ, or 1 for a likelihood that has no scale."""

    def compute_pseudo_data(
        self, observations: Observations, mean: Array, variance: Array
    ) -> tuple[Array, Array]:
        """Return the precisions ω and the pseudo-targets z for the next sweep, both (N,)."""

    def update_posterior(self, observations: Observations, mean: Array, variance: Array) -> Self:
        """Return the likelihood with q(τ) updated, or unchanged if it has no τ."""

    def compute_elbo(self, observations: Observations, mean: Array, variance: Array) -> float:
        """Return the expected log likelihood, minus KL(q(τ) ‖ p(τ)) if there is a τ."""


@dataclass(frozen=True)
class GaussianLikelihood:
    """``y ~ N(f, 1/τ)``, with a Gamma ``prior`` and ``precision`` = E[τ] (2-3, 2-36 to 2-41)."""

    prior: Gamma
    precision: float

    def compute_pseudo_data(
        self, observations: Observations, mean: Array, variance: Array
    ) -> tuple[Array, Array]:
        return self.precision * observations.weights, observations.targets

    def update_posterior(self, observations: Observations, mean: Array, variance: Array) -> Self:
        squared_error = self._compute_squared_error(observations, mean, variance)
        precision = self.prior.compute_posterior_mean(observations.weights.sum(), squared_error)
        return replace(self, precision=min(float(precision), MAX_NOISE_PRECISION))

    def compute_elbo(self, observations: Observations, mean: Array, variance: Array) -> float:
        count = float(observations.weights.sum())
        squared_error = self._compute_squared_error(observations, mean, variance)
        deviance = self.precision * squared_error + count * np.log(2.0 * np.pi)
        return self.prior.compute_elbo(count, self.precision) - 0.5 * deviance

    def _compute_squared_error(
        self, observations: Observations, mean: Array, variance: Array
    ) -> float:
        """Return ``Σ weight · E[(y − f)²]``."""
        return float(observations.weights @ ((observations.targets - mean) ** 2 + variance))


@dataclass(frozen=True)
class QuasiLikelihood(GaussianLikelihood):
    """A quasi-likelihood for y ≥ 0: ``E[y] = μ = exp f`` and ``Var[y] = μ^power / τ``.

    It is consistent for the mean under any distribution of y. The pseudo-data are a step of Fisher
    scoring. A row with y > μ gets more curvature, which limits its step to ln(y/μ) and leaves its
    gradient, and so the fixed point, unchanged. The ELBO is a Gaussian approximation.
    """

    power: float = 1.0

    def compute_pseudo_data(
        self, observations: Observations, mean: Array, variance: Array
    ) -> tuple[Array, Array]:
        log_mean = _clip_log_mean(observations, mean)
        mu = np.exp(log_mean)
        ratio = observations.targets / mu
        damping = exprel(np.log(np.maximum(ratio, 1.0)))
        precision = self.precision * observations.weights * mu ** (2.0 - self.power) * damping
        return precision, log_mean + (ratio - 1.0) / damping

    def _compute_squared_error(
        self, observations: Observations, mean: Array, variance: Array
    ) -> float:
        """Return Pearson's χ² as a ratio of sums. The smallest μ would dominate a sum of ratios."""
        weights = observations.weights
        mu = np.exp(_clip_log_mean(observations, mean))
        squared_error = weights @ ((observations.targets - mu) ** 2 + mu**2 * variance)
        return float(squared_error * weights.sum() / (weights @ mu**self.power))


def _clip_log_mean(observations: Observations, log_mean: Array) -> Array:
    """Clip ``log_mean`` to ``ln max(y) + 1``, so that scoring recovers quickly from overshoot."""
    max_target = observations.targets.max(where=observations.weights > 0, initial=1.0)
    return np.clip(log_mean, -MAX_LOG_MEAN, np.log(max_target) + 1.0)


@dataclass(frozen=True)
class BernoulliLikelihood:
    """``P(y = +1) = σ(f)`` for targets ±1, with the lower bound of Jaakkola and Jordan.

    The pseudo-data maximise that bound, so the ELBO never decreases, but convergence is slow where
    the classes are separable.
    """

    precision = 1.0

    def compute_pseudo_data(
        self, observations: Observations, mean: Array, variance: Array
    ) -> tuple[Array, Array]:
        xi = _compute_xi(mean, variance)
        curvature = np.tanh(0.5 * xi) / (2.0 * xi)
        return observations.weights * curvature, observations.targets / (2.0 * curvature)

    def update_posterior(self, observations: Observations, mean: Array, variance: Array) -> Self:
        """Return the likelihood unchanged: ξ is computed from the moments when it is needed."""
        return self

    def compute_elbo(self, observations: Observations, mean: Array, variance: Array) -> float:
        xi = _compute_xi(mean, variance)
        row_bounds = log_expit(xi) + 0.5 * (observations.targets * mean - xi)
        return float(observations.weights @ row_bounds)


@dataclass(frozen=True)
class NewtonBernoulliLikelihood(BernoulliLikelihood):
    """The Bernoulli likelihood, with pseudo-data from a Newton step on its expected logarithm.

    A misclassified row gets more curvature, which limits its step to `MAX_LOGIT_STEP` and leaves
    its gradient, and so the fixed point, unchanged.
    """

    def compute_pseudo_data(
        self, observations: Observations, mean: Array, variance: Array
    ) -> tuple[Array, Array]:
        moderation = compute_moderation(variance)
        probability = expit(moderation * mean)
        gradient = 0.5 * (observations.targets + 1.0) - probability
        min_curvature = np.abs(gradient) / MAX_LOGIT_STEP + 1e-9
        curvature = np.maximum(moderation * probability * (1.0 - probability), min_curvature)
        return observations.weights * curvature, mean + gradient / curvature


def compute_moderation(variance: Array) -> Array:
    """Return κ with ``E[σ(f)] ≈ σ(κ E[f])`` given Var[f]: MacKay's probit approximation."""
    return 1.0 / np.sqrt(1.0 + np.pi / 8.0 * variance)


def _compute_xi(mean: Array, variance: Array) -> Array:
    """Return the optimal parameter ``ξ = √E[f²]`` of the Jaakkola–Jordan bound."""
    return np.maximum(np.sqrt(mean**2 + variance), 1e-6)
