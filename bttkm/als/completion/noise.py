"""Noise whose variance is a product of one factor for each slice that an entry lies in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.special import gammaln

from bttkm.typing import Array

# The inverse factors of an axis have the prior Gamma(a, a), which counts as 2 a measurements.
# The prior of a is uniform on these multiples of half a slice's mean count. The largest makes the
# factors equal. The smallest bounds their spread, since real noise is only roughly separable, and a
# product of extreme factors would discard the entries where they meet.
RELATIVE_CONCENTRATIONS = np.geomspace(0.6, 300.0, 12)
MIN_CONCENTRATION = 2.0


@dataclass(frozen=True)
class SeparableNoise:
    """The noise variance of entry i is ``variance · Π_d factors[d][i_d]``."""

    variance: float
    factors: list[Array]

    @classmethod
    def from_variance(cls, variance: float, shape: Sequence[int]) -> SeparableNoise:
        """Return the noise that has this ``variance`` at every entry of ``shape``."""
        return cls(variance, [np.ones(size) for size in shape])

    def compute_variances(self, indices: Sequence[Array]) -> Array:
        """Return the variance of the entries with these ``indices``, one array for each axis."""
        factors = (factor[index] for factor, index in zip(self.factors, indices, strict=True))
        return reduce(np.multiply, factors, np.asarray(self.variance))

    def normalize_factors(self) -> SeparableNoise:
        """Return the same noise with factors of mean 1, so that ``variance`` is the mean one."""
        means = [factor.mean() for factor in self.factors]
        factors = [factor / mean for factor, mean in zip(self.factors, means, strict=True)]
        return SeparableNoise(self.variance * float(np.prod(means)), factors)

    def sample_variance(
        self, indices: Sequence[Array], squared_errors: Array, count: int, rng: np.random.Generator
    ) -> SeparableNoise:
        """Draw ``variance`` under a Jeffreys prior, from the errors of ``count`` measurements."""
        chi_squared = (squared_errors / self.compute_variances(indices)).sum()
        return replace(self, variance=self.variance * float(chi_squared / rng.chisquare(count)))

    def sample_factors(
        self,
        indices: Sequence[Array],
        squared_errors: Array,
        counts: Array,
        rng: np.random.Generator,
    ) -> SeparableNoise:
        """Draw each axis's factors in turn; ``squared_errors[n]`` sums ``counts[n]`` terms."""
        standardized_errors = squared_errors / self.compute_variances(indices)
        factors = []
        for axis_indices, old_factor in zip(indices, self.factors, strict=True):
            shapes = np.bincount(axis_indices, counts) / 2
            rates = np.bincount(axis_indices, standardized_errors) * old_factor / 2
            concentration = _sample_concentration(shapes, rates, rng)
            factor = (concentration + rates) / rng.standard_gamma(concentration + shapes)
            standardized_errors *= (old_factor / factor)[axis_indices]
            factors.append(factor)
        return replace(self, factors=factors)


def average_noise(draws: Sequence[SeparableNoise]) -> SeparableNoise:
    """Return the geometric mean of ``draws``, which is again separable."""
    variance = float(np.exp(np.mean(np.log([draw.variance for draw in draws]))))
    axes = zip(*(draw.factors for draw in draws), strict=True)
    return SeparableNoise(variance, [np.exp(np.log(factors).mean(axis=0)) for factors in axes])


def _sample_concentration(shapes: Array, rates: Array, rng: np.random.Generator) -> float:
    """Draw the concentration a by the Gumbel-max trick, with the factors integrated out.

    Slice i has the likelihood ``w^shapes[i] exp(−w rates[i])`` in its inverse factor w.
    """
    concentrations = MIN_CONCENTRATION + RELATIVE_CONCENTRATIONS * shapes.mean()
    prior = concentrations[:, None]
    log_evidence = prior * np.log(prior) - gammaln(prior)
    log_evidence = log_evidence + gammaln(prior + shapes) - (prior + shapes) * np.log(prior + rates)
    scores = log_evidence.sum(axis=1) + rng.gumbel(size=len(concentrations))
    return float(concentrations[scores.argmax()])
