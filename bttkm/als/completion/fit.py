"""Fit a tensor train to observed entries: burn in while adapting the ranks, then average draws."""

from collections import deque
from typing import NamedTuple

import numpy as np

from bttkm.als.completion.chain import GibbsChain
from bttkm.als.completion.noise import SeparableNoise, average_noise
from bttkm.als.completion.observations import Observations
from bttkm.als.completion.posterior import CompletionPosterior
from bttkm.als.completion.ranks import (
    DRAW_THRESHOLD,
    MEAN_THRESHOLD,
    add_components,
    propose_ranks,
    prune_components,
)
from bttkm.als.inputs import check_float_count
from bttkm.als.train_algebra import (
    TensorTrain,
    add_tensor_trains,
    clip_ranks,
    compute_squared_distance,
    count_degrees_of_freedom,
    get_ranks,
    truncate_ranks,
)

WARM_UP_SWEEP_COUNT = 60
WARM_UP_RANK = 6
SWEEPS_PER_ITERATION = 6
STABLE_ITERATION_COUNT = 3
MIN_NOISE_REDUCTION = 0.03  # in the mean logarithm of the noise variance
RETAINED_DRAW_COUNT = 20


class CompletionResult(NamedTuple):
    """The posterior, the number of burn-in iterations, and whether burn-in converged."""

    posterior: CompletionPosterior
    iteration_count: int
    converged: bool


class DrawSummary(NamedTuple):
    """The mean tensor and the mean noise of a chain's draws, and an evenly thinned subset."""

    mean: TensorTrain
    noise: SeparableNoise
    retained_draws: list[TensorTrain]


def fit_completion(
    observations: Observations,
    *,
    ranks: tuple[int, ...] | None,
    noise_variance: float | None,
    max_iterations: int,
    draw_count: int,
    sample_count: int,
    rng: np.random.Generator,
) -> CompletionResult:
    """Sample the posterior given ``observations``, which pool ``sample_count`` tensors.

    ``ranks`` and ``noise_variance`` are learned if they are None. Burn-in takes at most
    ``max_iterations``, and then ``draw_count`` sweeps are averaged. Empty slices are not sampled.
    """
    nonempty_observations, slice_indices = observations.drop_empty_slices()
    chain = GibbsChain(nonempty_observations, rng)
    if ranks is not None:
        ranks = clip_ranks(chain.design.shape, ranks)
    _run_warm_up(chain, ranks)
    iteration_count, converged = _run_burn_in(chain, ranks, noise_variance, max_iterations)
    _add_trial_components(chain, ranks)
    summary = _sample_posterior(chain, noise_variance, draw_count)
    mean = summary.mean if ranks else prune_components(chain, summary.mean, MEAN_THRESHOLD)
    posterior = CompletionPosterior(
        means=mean,
        noise=summary.noise.normalize_factors(),
        variance_scale=1.0,
        pattern=nonempty_observations.pattern,
        measurements=nonempty_observations.measurements,
        sample_count=sample_count,
    )
    distances = [compute_squared_distance(draw, mean) for draw in summary.retained_draws]
    posterior = posterior.match_total_variance(float(np.mean(distances)))
    posterior = posterior.insert_empty_slices(observations.pattern, slice_indices)
    return CompletionResult(posterior, iteration_count, converged)


def _run_warm_up(chain: GibbsChain, ranks: tuple[int, ...] | None) -> None:
    """Sweep at low ranks with the chain's initial noise, which is below the data's variance.

    With few observed entries, a noise that is learned from the start would explain all of them.
    """
    max_ranks = ranks or [1, *[WARM_UP_RANK] * (len(chain.cores) - 1), 1]
    low_ranks = [min(rank, WARM_UP_RANK) for rank in max_ranks]
    _add_trial_components(chain, clip_ranks(chain.design.shape, low_ranks))
    for _ in range(WARM_UP_SWEEP_COUNT):
        chain.sample_cores()


def _run_burn_in(
    chain: GibbsChain,
    ranks: tuple[int, ...] | None,
    noise_variance: float | None,
    max_iterations: int,
) -> tuple[int, bool]:
    """Iterate until the fit stops improving; return the iteration count and whether it did.

    An iteration adds trial components, sweeps, and prunes. It improves the fit if it lowers the
    noise, unless the ranks are unchanged and high enough to interpolate the data. The noise is
    learned even if ``noise_variance`` is given, which tempers the chain while its fit is poor.
    """
    recent_log_variances = deque([np.inf], maxlen=STABLE_ITERATION_COUNT - 1)
    stable_count = 0
    for iteration in range(1, max_iterations + 1):
        previous_ranks = get_ranks(chain.cores)
        _add_trial_components(chain, ranks)
        log_variances = []
        for _ in range(SWEEPS_PER_ITERATION):
            chain.sample_noise(chain.sample_cores(), is_heteroscedastic=noise_variance is None)
            log_variances.append(-np.log(chain.compute_precisions()).mean())
        chain.cores = prune_components(chain, chain.cores, DRAW_THRESHOLD)
        log_variance = float(np.mean(log_variances[SWEEPS_PER_ITERATION // 2 :]))
        has_less_noise = log_variance < min(recent_log_variances) - MIN_NOISE_REDUCTION
        recent_log_variances.append(log_variance)
        can_interpolate = count_degrees_of_freedom(chain.cores) >= len(chain.design.indices[0])
        is_saturated = can_interpolate and get_ranks(chain.cores) == previous_ranks
        stable_count = 0 if has_less_noise and not is_saturated else stable_count + 1
        if stable_count == STABLE_ITERATION_COUNT:
            return iteration, True
    return max_iterations, False


def _add_trial_components(chain: GibbsChain, ranks: tuple[int, ...] | None) -> None:
    """Raise the chain's ranks to ``ranks``, or by one step if that is None, if memory allows."""
    trial_ranks = ranks or propose_ranks(chain.design, get_ranks(chain.cores))
    check_float_count(
        chain.design.estimate_float_count(trial_ranks),
        f"a completion of {len(chain.design.indices[0]):,} entries at ranks {trial_ranks}",
        "give lower ranks",
    )
    add_components(chain, trial_ranks)


def _sample_posterior(
    chain: GibbsChain, noise_variance: float | None, draw_count: int
) -> DrawSummary:
    """Summarize ``draw_count`` sweeps, after a few that recover from the last change of ranks.

    The cores of different draws are in different bases, so their tensors are averaged. The running
    mean keeps twice the chain's ranks, and the result has the chain's ranks.
    """
    if noise_variance is not None:
        variance = max(noise_variance, chain.min_noise_variance)
        chain.noise = SeparableNoise.from_variance(variance, chain.design.shape)
    ranks = get_ranks(chain.cores)
    thinning_step = max(1, draw_count // RETAINED_DRAW_COUNT)
    mean = list(chain.cores)
    noise_draws = []
    retained_draws = []
    for draw_number in range(1 - SWEEPS_PER_ITERATION, draw_count + 1):
        fitted_values = chain.sample_cores()
        if noise_variance is None:
            chain.sample_noise(fitted_values, is_heteroscedastic=True)
        if draw_number < 1:
            continue
        weighted_sum = add_tensor_trains(mean, 1 - 1 / draw_number, chain.cores, 1 / draw_number)
        mean = truncate_ranks(weighted_sum, [2 * rank for rank in ranks])
        noise_draws.append(chain.noise)
        if draw_number % thinning_step == 0:
            retained_draws.append(list(chain.cores))
    return DrawSummary(truncate_ranks(mean, ranks), average_noise(noise_draws), retained_draws)
