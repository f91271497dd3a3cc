"""One Markov chain: each sweep draws the cores from left to right, then δ, λ and τ."""

from dataclasses import dataclass, replace

import numpy as np

from bttkm.inference import ard
from bttkm.inference.column import Column, Indicators
from bttkm.inference.cores.base import Core, Statistics
from bttkm.inference.cores.levels import LevelCore
from bttkm.inference.gamma import Gamma
from bttkm.inference.gibbs.cores import sample_full_core, sample_level_core
from bttkm.inference.gibbs.polya_gamma import sample_polya_gamma
from bttkm.inference.likelihoods import (
    MAX_NOISE_PRECISION,
    GaussianLikelihood,
    Likelihood,
    Observations,
)
from bttkm.inference.posterior import Posterior
from bttkm.inference.priors import ZeroMeanPrior
from bttkm.inference.sweep import Inference, Schedule
from bttkm.typing import Array

# The subspace leaves out only directions whose posterior variance is within 1e-6 of the prior's.
SAMPLING_SCHEDULE = Schedule(jitter=1e-15, subspace_tol=1e-6)


@dataclass(frozen=True)
class Hyperpriors:
    """The Gamma priors on δ and λ. If ``rank_prior`` is None, λ keeps its value."""

    feature_prior: Gamma
    rank_prior: Gamma | None


class GibbsSampler(Inference):
    """The engine with each update replaced by a draw from the conditional distribution.

    ``posterior`` and ``likelihood`` hold the chain's state: cores with zero covariance, δ, λ and τ.
    ``mean`` is the current draw of f. The likelihood is Gaussian, or Bernoulli with targets ±1.
    """

    def __init__(
        self,
        posterior: Posterior,
        columns: list[Column],
        observations: Observations,
        likelihood: Likelihood,
        hyperpriors: Hyperpriors,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(posterior, columns, observations, likelihood)
        self.hyperpriors = hyperpriors
        self.rng = rng

    def sample_sweep(self) -> None:
        """Draw every variable once, given the others."""
        self.update_cores(ZeroMeanPrior(), SAMPLING_SCHEDULE)
        self._sample_precisions()
        self.update_moments()
        self._sample_noise_precision()

    def compute_pseudo_data(self) -> tuple[Array, Array]:
        """Return ω and z. For labels y, draw ω ~ PG(weight, f) and set ``z = weight · y / 2ω``."""
        if isinstance(self.likelihood, GaussianLikelihood):
            return super().compute_pseudo_data()
        labels, weights, _ = self.observations
        precisions = sample_polya_gamma(weights, self.mean, self.rng)
        precisions = np.maximum(precisions, 1e-100)  # a weight near 0 gives a draw of 0
        return precisions, 0.5 * weights * labels / precisions

    def _solve_core(self, core_index: int, statistics: Statistics, schedule: Schedule) -> Core:
        features = self.columns[core_index].features
        prior = self.posterior.get_core_prior(core_index)
        if isinstance(features, Indicators):
            previous = self.posterior.factors[core_index].core
            assert isinstance(previous, LevelCore)
            return sample_level_core(
                statistics, features, prior, previous, self.rng, schedule.jitter
            )
        return sample_full_core(
            statistics, features, prior, self.rng, schedule.jitter, schedule.subspace_tol
        )

    def _sample_precisions(self) -> None:
        """Draw every δ, and then the λ of each bond in turn."""
        posterior = self.posterior
        feature_prior = self.hyperpriors.feature_prior
        for core_index, factor in enumerate(posterior.factors):
            statistics = ard.compute_feature_statistics(posterior, core_index)
            factor.feature_precision = feature_prior.sample_posterior(*statistics, self.rng)
        rank_prior = self.hyperpriors.rank_prior
        if rank_prior is None:
            return
        for bond, core_axes in posterior.free_bonds.items():
            statistics = ard.compute_bond_statistics(posterior, bond, core_axes)
            posterior.rank_precisions[bond] = rank_prior.sample_posterior(*statistics, self.rng)

    def _sample_noise_precision(self) -> None:
        """Draw ``τ ~ Gamma(a0 + N/2, b0 + Σ weight (y − f)²/2)``, if the likelihood has one."""
        if not isinstance(self.likelihood, GaussianLikelihood):
            return
        targets, weights, _ = self.observations
        squared_error = float(weights @ (targets - self.mean) ** 2)
        precision = self.likelihood.prior.sample_posterior(weights.sum(), squared_error, self.rng)
        precision = np.minimum(precision, MAX_NOISE_PRECISION)
        self.likelihood = replace(self.likelihood, precision=float(precision))
