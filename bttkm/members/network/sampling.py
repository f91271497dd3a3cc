"""Gibbs sampling of a network, starting from its variational fit."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import delayed
from tqdm import tqdm

from bttkm.features.design import Term
from bttkm.inference.gamma import Gamma
from bttkm.inference.gibbs.chains import ChainConfig, SamplingProblem, sample_chains
from bttkm.inference.gibbs.sampler import Hyperpriors
from bttkm.inference.priors import Prior
from bttkm.members.network.sampled import SampledNetwork
from bttkm.members.network.trainer import NetworkTrainer
from bttkm.resources import (
    create_worker_pool,
    get_worker_count,
    handle_worker_failures,
    limit_blas_threads,
)
from bttkm.typing import Array

PROPER_FEATURE_PRIOR = Gamma(1.0, 1e-3)
PROPER_RANK_PRIOR = Gamma(1.0, 1.0)
# The stored draws fill MAX_STORED_WEIGHTS (2 MB as float32), within these limits on their number.
MAX_STORED_WEIGHTS = 500_000
MIN_STORED_DRAWS = 40
MAX_STORED_DRAWS = 200
# The reported diagnostics hold at this fraction of the probe rows. The worst row is mostly noise.
DIAGNOSTIC_QUANTILE = 0.9
# The thresholds of Gelman et al., Bayesian Data Analysis, section 11.5, for four chains.
MAX_R_HAT = 1.1
MIN_EFFECTIVE_SAMPLE_SIZE = 40.0


@dataclass(frozen=True)
class SamplingOptions:
    """The estimator's ``n_chains``, ``n_draws``, ``n_jobs`` and ``verbose``."""

    chain_count: int
    draw_count: int
    n_jobs: int | None
    verbose: bool


class SampledFit(NamedTuple):
    """The sampled member, and every draw of τ (1 for a likelihood with no scale)."""

    member: SampledNetwork
    noise_precisions: Array


def sample_network(
    trainer: NetworkTrainer, options: SamplingOptions, rng: np.random.RandomState
) -> SampledFit:
    """Sample the posterior of the network that ``trainer`` has fitted, at its pruned size."""
    inference = trainer.inference
    posterior = inference.posterior
    row_weights = inference.observations.weights
    tempered_weights = trainer.config.schedule.tempering * row_weights
    problem = SamplingProblem(
        columns=trainer.columns,
        observations=inference.observations._replace(weights=tempered_weights),
        hyperpriors=_get_hyperpriors(trainer.config.prior),
    )
    weight_count = sum(factor.core.mean.size for factor in posterior.factors)
    stored_count = np.clip(MAX_STORED_WEIGHTS // weight_count, MIN_STORED_DRAWS, MAX_STORED_DRAWS)
    config = ChainConfig(options.chain_count, options.draw_count, int(stored_count))
    generator = np.random.default_rng(rng.randint(2**32, size=4, dtype=np.uint32))
    progress_bar = tqdm(
        desc="Sampling",
        total=config.chain_count * config.sweep_count,
        unit=" sweeps",
        leave=False,
        disable=not options.verbose,
    )
    worker_count = min(get_worker_count(options.n_jobs), config.chain_count)
    with progress_bar, _open_process_map(worker_count) as map_function:
        sample = sample_chains(
            problem,
            posterior,
            inference.likelihood,
            config,
            generator,
            map_function,
            progress_bar.update,
        )

    terms = []
    for factor, column in zip(posterior.factors, inference.columns, strict=True):
        variable, basis, _ = trainer.terms[factor.column_index]
        terms.append(Term(variable, basis.select_features(factor.feature_indices), column))
    r_hats, effective_sizes = sample.diagnostics
    member = SampledNetwork.from_weights(
        network=posterior.network,
        core_weights=sample.weights,
        terms=terms,
        offset=trainer.get_state().offset,
        row_weights=row_weights,
        r_hat=float(np.quantile(r_hats, DIAGNOSTIC_QUANTILE)),
        effective_sample_size=float(np.quantile(effective_sizes, 1.0 - DIAGNOSTIC_QUANTILE)),
    )
    return SampledFit(member, sample.noise_precisions)


def has_mixed(member: SampledNetwork) -> bool:
    """Return whether the diagnostics of ``member`` meet both thresholds."""
    return member.r_hat <= MAX_R_HAT and member.effective_sample_size >= MIN_EFFECTIVE_SAMPLE_SIZE


def _get_hyperpriors(prior: Prior) -> Hyperpriors:
    """Return the Gamma priors of ``prior``, with each of shape below 1 replaced by a proper one.

    The data fix only the product of the cores. Under a prior that is flat in ln δ and ln λ, the
    scale of each core performs an unbounded random walk, and a few extreme draws ruin the mean.
    """
    feature_prior = prior.feature_prior
    if feature_prior.shape < 1.0:
        feature_prior = PROPER_FEATURE_PRIOR
    rank_prior = prior.rank_prior
    if rank_prior is not None and rank_prior.shape < 1.0:
        rank_prior = PROPER_RANK_PRIOR
    return Hyperpriors(feature_prior, rank_prior)


@contextmanager
def _open_process_map(worker_count: int) -> Iterator[Callable]:
    """Yield an ordered `map` over worker processes. Threads would serialise on small matrices."""
    pool = create_worker_pool(worker_count, return_as="generator", max_nbytes=None)

    def map_function(function: Callable, items: Iterable) -> Iterable:
        return pool(delayed(_run_on_one_thread)(function, item) for item in items)

    with handle_worker_failures(), pool:
        yield map_function


def _run_on_one_thread(function: Callable, argument: Any) -> Any:
    with limit_blas_threads():
        return function(argument)
