"""The priors on a network's weights. Each defines its initialisation, updates and pruning."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from bttkm.inference import ard, pruning, start
from bttkm.inference.column import Column, Indicators
from bttkm.inference.gamma import Gamma
from bttkm.inference.gauge import optimize_gauge
from bttkm.inference.networks import CoreAxis, Network
from bttkm.inference.posterior import Posterior
from bttkm.inference.rows.packing import Index

DIFFUSE_PRIOR = Gamma(1e-6, 1e-6)  # the thesis's c0, d0, g0 and h0
ARD_DIFFUSE_PRIOR = Gamma(1e-6, 1e-12)  # lets a precision separate irrelevant from small weights
RANDOM_INIT_VARIANCE = 0.1  # section 2-3
CENTRED_INIT_STD = 0.3  # divided by √D, so that the product of the cores stays of order 1
CENTRED_INIT_PRECISION = 10.0  # δ starts at this times D


@dataclass(frozen=True)
class Prior(ABC):
    """``W ~ N(W₀, (Λ ⊗ Δ ⊗ Λ')⁻¹)``, with the Gamma ``feature_prior`` on δ and ``rank_prior`` on λ.

    If ``rank_prior`` is None, λ keeps its initial value. A feature is pruned when the data
    determine fewer than ``feature_tol`` of its weights, and a rank component when its relative
    magnitude is below ``rank_tol``.
    """

    feature_prior: Gamma = DIFFUSE_PRIOR
    rank_prior: Gamma | None = DIFFUSE_PRIOR
    feature_tol: float = 0.0
    rank_tol: float = 0.0

    @abstractmethod
    def initialize_posterior(
        self, network: Network, columns: list[Column], rank: int, rng: np.random.RandomState
    ) -> tuple[Posterior, float]:
        """Return the initial posterior, and the constant value of the network at W = W₀."""

    @abstractmethod
    def prune_ranks(
        self, posterior: Posterior, columns: list[Column], noise_variance: float, is_final: bool
    ) -> None:
        """Remove the rank components below ``rank_tol``. ``is_final`` marks the last sweeps."""

    def compute_relevance(self, posterior: Posterior, core_index: int) -> ard.Relevance | None:
        """Return MacKay's statistics of a newly updated core, or None if no step uses them."""
        if not self.feature_tol:
            return None
        return ard.compute_relevance(posterior, core_index, self.feature_prior)

    def update_precisions(self, posterior: Posterior) -> None:
        """Update every δ and then every λ. These steps never lower the ELBO."""
        self._update_feature_precisions(posterior)
        if self.rank_prior is not None:
            for bond, core_axes in posterior.free_bonds.items():
                self._update_bond(posterior, bond, core_axes)

    def should_use_fixed_point(self, elbo_change: float) -> bool:
        """Return whether δ takes MacKay's update after a sweep with this ``elbo_change``."""
        return False

    def find_relevant_features(
        self, posterior: Posterior, core_index: int, relevance: ard.Relevance
    ) -> Index:
        """Return the indices of a core's features with γ ≥ ``feature_tol`` or a decreasing δ."""
        precision = posterior.factors[core_index].feature_precision
        is_decreasing = relevance.fixed_point < 0.99 * precision
        return np.flatnonzero((relevance.effective_count >= self.feature_tol) | is_decreasing)

    def find_required_feature(self, column: Column, relevance: ard.Relevance) -> int:
        """Return the index of the feature that pruning never removes from a core."""
        if isinstance(column.features, Indicators):
            return 0
        return int(relevance.effective_count.argmax())

    def prune_inputs(self, posterior: Posterior) -> list[int]:
        """Remove the cores that no longer depend on their input. Return the remaining indices."""
        return list(range(len(posterior.factors)))

    def _update_feature_precisions(self, posterior: Posterior) -> None:
        for core_index in range(len(posterior.factors)):
            ard.update_feature_precision(posterior, core_index, self.feature_prior)

    def _update_bond(self, posterior: Posterior, bond: int, core_axes: list[CoreAxis]) -> None:
        assert self.rank_prior is not None
        ard.update_rank_precision(posterior, bond, core_axes, self.rank_prior)


@dataclass(frozen=True)
class ZeroMeanPrior(Prior):
    """The thesis's prior, W₀ = 0, with its updates. λ and δ start at their prior means.

    The cores start at N(0, 1) draws if ``random_init``, as in the thesis, and else near identity.
    """

    random_init: bool = False

    def initialize_posterior(
        self, network: Network, columns: list[Column], rank: int, rng: np.random.RandomState
    ) -> tuple[Posterior, float]:
        if self.random_init:
            means = start.draw_random_means(network, columns, rank, rng)
            variance = RANDOM_INIT_VARIANCE
        else:
            means = start.draw_near_identity_means(network, columns, rank, rng)
            variance = 0.0
        rank_precision, feature_precision = self._get_initial_precisions()
        posterior = start.initialize_posterior(
            network, columns, means, variance, rank_precision, feature_precision
        )
        return posterior, 0.0

    def _get_initial_precisions(self) -> tuple[float, float]:
        """Return the initial λ and δ."""
        rank_precision = self.rank_prior.mean if self.rank_prior else 1.0
        return rank_precision, self.feature_prior.mean

    def prune_ranks(
        self, posterior: Posterior, columns: list[Column], noise_variance: float, is_final: bool
    ) -> None:
        pruning.prune_by_norm(posterior, self.rank_tol)


@dataclass(frozen=True)
class FastZeroMeanPrior(ZeroMeanPrior):
    """W₀ = 0, with the gauge step before each λ update, and MacKay's δ while the ELBO increases."""

    feature_prior: Gamma = ARD_DIFFUSE_PRIOR
    rank_prior: Gamma | None = ARD_DIFFUSE_PRIOR

    def _get_initial_precisions(self) -> tuple[float, float]:
        return 1.0, 1.0

    def compute_relevance(self, posterior: Posterior, core_index: int) -> ard.Relevance:
        return ard.compute_relevance(posterior, core_index, self.feature_prior)

    def should_use_fixed_point(self, elbo_change: float) -> bool:
        return elbo_change > 0

    def _update_bond(self, posterior: Posterior, bond: int, core_axes: list[CoreAxis]) -> None:
        if posterior.network.name == "train":
            optimize_gauge(posterior, bond)
        super()._update_bond(posterior, bond, core_axes)


@dataclass(frozen=True)
class CentredPrior(Prior):
    """Feature 0 is the constant, and W₀ is the identity on it and zero on the other features.

    The core of an irrelevant input can then stay at its prior mean. A tensor train starts in rank
    component 0 and ends in component 1, so f = 0 at W₀, and the entries [0, 1] of the cores are
    additive effects.
    """

    feature_prior: Gamma = ARD_DIFFUSE_PRIOR
    rank_prior: Gamma | None = None

    def initialize_posterior(
        self, network: Network, columns: list[Column], rank: int, rng: np.random.RandomState
    ) -> tuple[Posterior, float]:
        core_count = len(columns)
        identities = start.make_identities(network, core_count, rank)
        prior_value = 1.0
        if network.name == "train" and min(rank, core_count) > 1:
            identities[-1] = np.roll(identities[-1], 1, axis=0)
            prior_value = 0.0
        prior_means = [
            identity[..., None] * (np.arange(column.features.size) == 0)
            for identity, column in zip(identities, columns, strict=True)
        ]
        noises = start.draw_random_means(network, columns, rank, rng)
        std = CENTRED_INIT_STD / np.sqrt(core_count)
        means = [mean + std * noise for mean, noise in zip(prior_means, noises, strict=True)]
        posterior = start.initialize_posterior(
            network, columns, means, feature_precision=CENTRED_INIT_PRECISION * core_count
        )
        for factor, prior_mean in zip(posterior.factors, prior_means, strict=True):
            factor.prior_mean = prior_mean
        return posterior, prior_value

    def find_required_feature(self, column: Column, relevance: ard.Relevance) -> int:
        return 0

    def prune_inputs(self, posterior: Posterior) -> list[int]:
        return pruning.drop_constant_cores(posterior)

    def prune_ranks(
        self, posterior: Posterior, columns: list[Column], noise_variance: float, is_final: bool
    ) -> None:
        """Prune only if ``is_final``, since an interaction takes many sweeps to grow from zero."""
        if not is_final:
            return
        min_mean_square = self.rank_tol * noise_variance
        if posterior.network.name == "train":
            pruning.prune_bond_directions(posterior, columns, min_mean_square)
        else:
            pruning.prune_cp_components(posterior, columns, min_mean_square)


@dataclass(frozen=True)
class FastCentredPrior(CentredPrior):
    """The centred prior with only MacKay's update of δ, pooled over neighbouring features.

    `ard.compute_relevance` describes ``pooling``.
    """

    pooling: float = 0.55

    def compute_relevance(self, posterior: Posterior, core_index: int) -> ard.Relevance:
        return ard.compute_relevance(posterior, core_index, self.feature_prior, self.pooling)

    def should_use_fixed_point(self, elbo_change: float) -> bool:
        return True

    def _update_feature_precisions(self, posterior: Posterior) -> None:
        """Skip equation 2-34, which would move δ away from the pooled fixed point."""
