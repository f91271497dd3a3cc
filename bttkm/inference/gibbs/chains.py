"""Several Markov chains from one variational posterior, run in parallel and thinned."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np

from bttkm.inference.column import Column
from bttkm.inference.gibbs.diagnostics import Diagnostics, compute_diagnostics
from bttkm.inference.gibbs.sampler import GibbsSampler, Hyperpriors
from bttkm.inference.likelihoods import Likelihood, Observations
from bttkm.inference.posterior import Posterior
from bttkm.typing import Array

SEGMENT_SWEEPS = 50  # the sweeps in one job of a worker, between two progress reports
MAX_PROBE_ROWS = 256  # the training rows at which the diagnostics follow f


@dataclass(frozen=True)
class ChainConfig:
    """``chain_count`` chains, each of ``draw_count`` sweeps after a burn-in of half as many.

    The weights of about ``stored_count`` draws over all chains are kept, at equal intervals.
    """

    chain_count: int
    draw_count: int
    stored_count: int

    @property
    def burn_in_count(self) -> int:
        return self.draw_count // 2

    @property
    def sweep_count(self) -> int:
        return self.burn_in_count + self.draw_count

    @property
    def stored_sweeps(self) -> frozenset[int]:
        """The indices of the sweeps whose weights each chain keeps."""
        count = min(max(self.stored_count // self.chain_count, 1), self.draw_count)
        offsets = np.arange(1, count + 1) * self.draw_count // count
        return frozenset((self.burn_in_count - 1 + offsets).tolist())


class SamplingProblem(NamedTuple):
    """What all chains share. ``columns`` are the unpruned ones, as `Inference` takes them."""

    columns: list[Column]
    observations: Observations
    hyperpriors: Hyperpriors


class ChainState(NamedTuple):
    """All that resumes a chain."""

    posterior: Posterior
    likelihood: Likelihood
    rng: np.random.Generator


class Draw(NamedTuple):
    """One sweep's f at the probe rows, its τ and, if it is stored, each core's weights."""

    probe_values: Array
    noise_precision: float
    weights: list[Array] | None


class PosteriorSample(NamedTuple):
    """The pooled result of the chains.

    ``weights`` has each core's stored draws (S, *ranks, M), and ``noise_precisions`` has every τ
    after the burn-in. ``diagnostics`` are those of f at the probe rows.
    """

    weights: list[Array]
    noise_precisions: Array
    diagnostics: Diagnostics


def run_segment(
    problem: SamplingProblem, config: ChainConfig, sweeps: Iterable[int], state: ChainState
) -> tuple[ChainState, list[Draw]]:
    """Advance a chain by the sweeps with these indices. Return its state and the kept draws."""
    sampler = GibbsSampler(
        state.posterior,
        problem.columns,
        problem.observations,
        state.likelihood,
        problem.hyperpriors,
        state.rng,
    )
    probe_rows = np.flatnonzero(problem.observations.weights)
    probe_rows = probe_rows[:: 1 + (len(probe_rows) - 1) // MAX_PROBE_ROWS]
    stored_sweeps = config.stored_sweeps
    draws = []
    for sweep in sweeps:
        sampler.sample_sweep()
        weights = None
        if sweep in stored_sweeps:
            weights = [factor.core.mean for factor in sampler.posterior.factors]
        if sweep >= config.burn_in_count:
            draws.append(Draw(sampler.mean[probe_rows], sampler.likelihood.precision, weights))
    return state._replace(likelihood=sampler.likelihood), draws


def sample_chains(
    problem: SamplingProblem,
    posterior: Posterior,
    likelihood: Likelihood,
    config: ChainConfig,
    rng: np.random.Generator,
    map_function: Callable = map,
    report_progress: Callable[[int], object] | None = None,
) -> PosteriorSample:
    """Run the chains of ``config``, each from a copy of the variational ``posterior``.

    ``map_function`` maps a picklable function over the chains, in order, and does not affect the
    result. ``report_progress`` is called with the number of sweeps that have just finished.
    """
    states = [
        ChainState(deepcopy(posterior), likelihood, chain_rng)
        for chain_rng in rng.spawn(config.chain_count)
    ]
    chains: list[list[Draw]] = [[] for _ in states]
    for sweeps in batched(range(config.sweep_count), SEGMENT_SWEEPS, strict=False):
        results = map_function(partial(run_segment, problem, config, sweeps), list(states))
        for chain_index, (state, draws) in enumerate(results):
            states[chain_index] = state
            chains[chain_index] += draws
            if report_progress is not None:
                report_progress(len(sweeps))

    all_draws = [draw for chain in chains for draw in chain]
    stored_weights = [draw.weights for draw in all_draws if draw.weights is not None]
    probe_values = np.array([[draw.probe_values for draw in chain] for chain in chains])
    return PosteriorSample(
        weights=[np.array(core_draws) for core_draws in zip(*stored_weights, strict=True)],
        noise_precisions=np.array([draw.noise_precision for draw in all_draws]),
        diagnostics=compute_diagnostics(probe_values),
    )
