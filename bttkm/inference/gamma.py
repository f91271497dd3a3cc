"""The Gamma distributions of the precisions δ, λ and τ."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln

from bttkm.typing import Array


class Gamma(NamedTuple):
    """A Gamma prior on the precision of some zero-mean Gaussian terms.

    After ``count`` terms the posterior has the shape ``shape + count/2``, so its mean defines it.
    """

    shape: float
    rate: float

    @property
    def mean(self) -> float:
        return self.shape / self.rate

    def compute_posterior_mean(self, count: Array | float, squares: Array | float) -> Array:
        """Return E[precision] after ``count`` terms whose expected squares sum to ``squares``."""
        return np.asarray((self.shape + 0.5 * count) / (self.rate + 0.5 * squares))

    def sample_posterior(
        self, count: Array | float, squares: Array | float, rng: np.random.Generator
    ) -> Array:
        """Draw each precision given ``count`` terms whose squares sum to ``squares``."""
        return rng.standard_gamma(self.shape + 0.5 * count) / np.asarray(self.rate + 0.5 * squares)

    def compute_elbo(self, count: Array | float, mean: Array | float) -> float:
        """Return ``count/2 · E[ln precision] − KL(posterior ‖ prior)``, summed over precisions.

        ``mean`` is the posterior mean of each precision, and ``count`` its number of terms.
        """
        shape = self.shape + 0.5 * count
        log_rate = np.log(shape) - np.log(mean)
        expected_log = digamma(shape) - log_rate
        log_prior = self.shape * np.log(self.rate) - gammaln(self.shape) - self.rate * mean
        entropy = shape - log_rate + gammaln(shape) + (1.0 - shape) * digamma(shape)
        return float(np.sum((shape - 1.0) * expected_log + log_prior + entropy))
