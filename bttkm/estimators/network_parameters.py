"""The parameters of the single-network estimators, and the engine settings that they define."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pandas.api.types import is_list_like

from bttkm.errors import InputError, Option
from bttkm.estimators.base import TableEstimator
from bttkm.families.base import NOISE_PRIOR
from bttkm.features.design import BasisConfig
from bttkm.inference.gamma import Gamma
from bttkm.inference.likelihoods import GaussianLikelihood
from bttkm.inference.networks import NETWORKS
from bttkm.inference.priors import DIFFUSE_PRIOR, Prior, ZeroMeanPrior
from bttkm.inference.sweep import Schedule
from bttkm.members.network import defaults
from bttkm.members.network.trainer import NetworkConfig
from bttkm.parameters import (
    BOOLEAN,
    FRACTION,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    SHARED_CONSTRAINTS,
    Constraint,
    require_choice,
    require_integer,
)
from bttkm.typing import Array

PARAMETERS = """
    R_max, M_max : int, optional
        The largest rank, and the features for each input. By default they grow with the rows.
    basis : {"cosine", "power", "fourier"} or function
        "power" is the thesis's. ``basis(x, M)`` gets a standardised input and returns
        ``(len(x), any)`` features.
    feature_offset : float
        Added to power or custom features under ``prior="zero"``.
    prior : {"centred", "zero"}
        "zero" is the thesis's zero-mean prior.
    inference : {"variational", "gibbs"}
        "gibbs" samples the exact posterior, starting from the variational fit.
    n_chains, n_draws : int
        The number of Gibbs chains, and the sweeps of each after a burn-in of half as many.
    input_order : "given", "auto" or list of names or positions
        The order of the cores. "auto" puts interacting inputs next to each other.
    warm_start : bool
        Whether ``fit`` starts from the previous fit's posterior, for more sweeps or more rows.
    covariance : {"auto", "full", "slices"}
        One covariance for each core, or one for each feature's slice of it. "auto" is "slices"
        under the centred prior, and otherwise the thesis's "full".
    init : {"identity", "random"}
        "random" is the thesis's start, for ``prior="zero"``.
    noise : {"learned", "held"}
        "held" keeps τ at ``a0 / b0`` until the last sweep.
    ard : {"fast", "plain"}
        "plain" is the thesis's δ and λ updates, under which the ELBO never falls.
    a0, b0, c0, d0, g0, h0 : float, optional
        Gamma priors on τ, λ and δ, for a standardised target. None is diffuse. The centred prior
        holds λ at 1 unless ``c0`` or ``d0`` is given.
    prune, prune_features : bool
        Whether to prune at all, and whether to prune features as well as rank components.
    rank_tol : float, optional
        The relative magnitude below which a rank component is dropped.
    n_init : int
        Fits from different starts. The one with the highest ELBO is kept.
    min_evidence : float
        The log Bayes factor that a feature needs. The weakest is dropped and the fit resumes,
        until all pass. ARD alone keeps about one irrelevant feature in three; 10 removes
        those.
    tempering : float
        κ: the cores see κ times the likelihood.
    max_bins : int, "auto" or None
        Bins for each input while training on the cosine basis. "auto" refines them as needed.
    categorical_features : names, positions or mask, optional
        Inputs that are categories regardless of their values.
    weights : {"relative", "counts"}
        With "relative", the scale of ``sample_weight`` does not matter and, under the centred
        prior, duplicate rows count once. With "counts", a weight is its row's frequency.
    max_iter, tol : int, float
        The maximum number of sweeps, and the relative change of the ELBO that ends them.
    n_jobs : int, optional
        Threads over blocks of rows, and processes over chains. None is every core, or the count
        of an enclosing `joblib.parallel_config`.
    verbose : bool
        Whether Gibbs sampling shows a progress bar.
    random_state : int or numpy.random.RandomState, optional
"""

CONSTRAINTS = {
    **SHARED_CONSTRAINTS,
    **dict.fromkeys(["a0", "b0", "c0", "d0", "g0", "h0"], POSITIVE | NONE),
    **dict.fromkeys(["prune", "prune_features", "centre_target", "warm_start"], BOOLEAN),
    "basis": require_choice("cosine", "power", "fourier") | Constraint("a function", callable),
    "prior": require_choice("centred", "zero"),
    "init": require_choice("identity", "random"),
    "noise": require_choice("learned", "held"),
    "ard": require_choice("fast", "plain"),
    "likelihood": require_choice("bernoulli", "gaussian"),
    "covariance": require_choice("auto", "full", "slices"),
    "second_moment": require_choice("exact", "published"),
    "rank_tol": FRACTION | NONE,
    "tempering": POSITIVE,
    "max_bins": require_integer(2) | require_choice("auto", None),
    "min_evidence": NON_NEGATIVE,
    "n_init": require_integer(1),
    "inference": require_choice("variational", "gibbs"),
    "n_chains": require_integer(1),
    "n_draws": require_integer(4),
    "input_order": require_choice("given", "auto") | Constraint("a list of inputs", is_list_like),
}


@dataclass(kw_only=True, repr=False, eq=False)
class NetworkParameters(TableEstimator):
    """The constructor of a single-network estimator. ``_method`` names its network."""

    _method = "train"

    R_max: int | None = None
    M_max: int | None = None
    basis: str | Callable[[Array, int], Array] = "cosine"
    feature_offset: float = 0.0
    prior: str = "centred"
    inference: str = "variational"
    n_chains: int = 4
    n_draws: int = 200
    input_order: Any = "given"
    warm_start: bool = False
    covariance: str = "auto"
    init: str = "identity"
    noise: str = "learned"
    ard: str = "fast"
    a0: float | None = None
    b0: float | None = None
    c0: float | None = None
    d0: float | None = None
    g0: float | None = None
    h0: float | None = None
    prune: bool = True
    prune_features: bool = True
    rank_tol: float | None = None
    n_init: int = 1
    min_evidence: float = 0.0
    tempering: float = 1.0
    max_bins: int | str | None = "auto"
    categorical_features: Any = None
    weights: str = "relative"
    max_iter: int = 50
    tol: float = 1e-4
    n_jobs: int | None = None
    verbose: bool = False
    random_state: Any = None

    def _get_constraints(self) -> Mapping[str, Constraint]:
        return CONSTRAINTS

    @property
    def _is_centred(self) -> bool:
        return self.prior == "centred"

    @property
    def _merges_duplicates(self) -> bool:
        return self._is_centred

    @property
    def _has_warm_up(self) -> bool:
        """Whether the first sweeps keep the precisions fixed. The thesis's updates do not."""
        return self._is_centred or self.ard == "fast"

    def _build_config(self, row_count: int, input_count: int) -> NetworkConfig:
        """Return the settings of a network's fit to a table of this size."""
        rank, basis_count = defaults.get_default_size(row_count, input_count)
        if self._method == "cp":
            rank *= 2
        return NetworkConfig(
            network=NETWORKS[self._method],
            rank=self.R_max or rank,
            basis=self._build_basis_config(row_count, self.M_max or basis_count),
            prior=self._build_prior(input_count),
            schedule=self._build_schedule(),
            refine_bins=self.max_bins == "auto",
        )

    def _build_basis_config(self, row_count: int, basis_count: int) -> BasisConfig:
        bin_count = self.max_bins
        if isinstance(bin_count, str):
            bin_count = (
                defaults.get_default_bin_count(row_count) if self.basis == "cosine" else None
            )
        return BasisConfig(
            self.basis,
            basis_count,
            centred=self._is_centred,
            offset=self.feature_offset,
            bins=bin_count,
            min_level_rows=defaults.MIN_LEVEL_ROWS if self._is_centred else 0.0,
        )

    def _build_schedule(self) -> Schedule:
        covariance = self.covariance
        if covariance == "auto":
            covariance = "slices" if self._is_centred else "full"
        return Schedule(
            max_iter=self.max_iter or Schedule.max_iter,
            tol=self.tol,
            warm_up_sweeps=defaults.WARM_UP_SWEEPS if self._has_warm_up else 0,
            fixed_noise=self.noise == "held",
            tempering=self.tempering,
            covariance=covariance,
            jitter=defaults.WARM_UP_JITTER if self._has_warm_up else 0.0,
            subspace_tol=0.0 if self._has_warm_up else defaults.SUBSPACE_TOL,
        )

    def _build_prior(self, input_count: int) -> Prior:
        """Return the default prior for ``prior`` and ``ard``, with the user's overrides."""
        prior = defaults.get_default_prior(self.prior, self.ard, input_count)
        if self.init == "random":
            if not isinstance(prior, ZeroMeanPrior):
                raise InputError(Option("init", "random"), " needs ", Option("prior", "zero"), ".")
            prior = replace(prior, random_init=True)
        if self.c0 or self.d0:
            rank_prior = _override_gamma(prior.rank_prior or DIFFUSE_PRIOR, self.c0, self.d0)
            prior = replace(prior, rank_prior=rank_prior)
        rank_tol = prior.rank_tol if self.rank_tol is None else self.rank_tol
        return replace(
            prior,
            feature_prior=_override_gamma(prior.feature_prior, self.g0, self.h0),
            rank_tol=rank_tol if self.prune else 0.0,
            feature_tol=prior.feature_tol if self.prune and self.prune_features else 0.0,
        )

    def _build_gaussian_likelihood(self) -> GaussianLikelihood:
        """Return the likelihood with τ = a0/b0, or with the warm-up's τ if τ is then learned."""
        if self._has_warm_up and self.noise == "learned":
            prior = _override_gamma(NOISE_PRIOR, self.a0, self.b0)
            return GaussianLikelihood(prior, defaults.WARM_UP_NOISE_PRECISION[self.prior])
        prior = _override_gamma(defaults.THESIS_NOISE_PRIOR, self.a0, self.b0)
        return GaussianLikelihood(prior, prior.mean)


def _override_gamma(default: Gamma, shape: float | None, rate: float | None) -> Gamma:
    """Return ``default`` with the ``shape`` and ``rate`` that are not None."""
    return Gamma(shape or default.shape, rate or default.rate)
