"""Set up the recursion over complete tensors: its ranks, noise variance, priors and start."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from bttkm.als import inputs, noise
from bttkm.als.core import CorePosterior
from bttkm.als.train_algebra import (
    TensorTrain,
    compute_tt_svd,
    get_core_shapes,
    get_ranks,
    has_full_ranks,
    select_ranks_by_tolerance,
)
from bttkm.errors import InputError
from bttkm.typing import Array

DEFAULT_PRIOR_SCALE = 1e8  # the default prior variance over the mean square of the initial core


class RecursionStart(NamedTuple):
    """Each core's prior, the cores at which the sweeps start, and the σ² of the sample."""

    priors: list[CorePosterior]
    initial_means: TensorTrain
    noise_variance: float


def initialize_recursion(
    sample: Array,
    *,
    ranks: Any,
    rank_tol: float | None,
    noise_variance: float | None,
    prior_mean: Any,
    prior_covariance: Any,
) -> RecursionStart:
    """Resolve the parameters of `BayesianALS` against the first complete ``sample``."""
    prior_cores = None
    if prior_mean is not None:
        prior_cores = inputs.validate_prior_mean(prior_mean, sample.shape)
    ranks = _select_ranks(sample, ranks, rank_tol, noise_variance, prior_cores)
    covariances = inputs.split_prior_covariance(prior_covariance, sample.ndim)
    inputs.check_float_count(
        estimate_float_count(sample.shape, ranks, covariances),
        f"a fit of shape {sample.shape} at ranks {ranks}",
        "lower ranks" if rank_tol is None else "raise rank_tol",
    )
    noise_variance = noise_variance or noise.estimate_noise_variance(sample, ranks)
    if prior_cores is None:
        initial_means = compute_tt_svd(sample, ranks, noise.MIN_RELATIVE_NOISE)
        prior_cores = [np.zeros_like(core) for core in initial_means]
    elif has_full_ranks(prior_cores):
        initial_means = prior_cores
    else:  # ALS cannot raise the ranks of its initial cores
        initial_means = compute_tt_svd(sample, ranks)
    priors = []
    for index, covariance in enumerate(covariances):
        if covariance is None:
            covariance = DEFAULT_PRIOR_SCALE * np.square(initial_means[index]).mean()
        priors.append(inputs.build_core_prior(prior_cores[index], covariance, index))
    return RecursionStart(priors, initial_means, float(noise_variance))


def estimate_float_count(
    shape: tuple[int, ...], ranks: tuple[int, ...], covariances: list[Any]
) -> int:
    """Estimate the peak number of floats in a fit whose cores have these prior ``covariances``.

    It counts each core's prior and posterior precision, the workspace of one solve, the interfaces
    and six copies of the tensor.
    """
    precision_sizes = []
    for core_shape, covariance in zip(get_core_shapes(shape, ranks), covariances, strict=True):
        left_rank, size, right_rank = core_shape
        coupled_count = size if np.ndim(covariance) else 1
        precision_sizes.append((left_rank * coupled_count * right_rank) ** 2)
    interface_size = sum(
        rank * (prod(shape[:bond]) + prod(shape[bond:])) for bond, rank in enumerate(ranks)
    )
    return 2 * sum(precision_sizes) + 2 * max(precision_sizes) + interface_size + 6 * prod(shape)


def _select_ranks(
    sample: Array,
    ranks: Any,
    rank_tol: float | None,
    noise_variance: float | None,
    prior_cores: TensorTrain | None,
) -> tuple[int, ...]:
    """Return D + 1 ranks from ``rank_tol``, ``prior_cores``, ``ranks`` or the sample's spectrum."""
    if rank_tol is not None:
        if ranks is not None or prior_cores is not None:
            raise InputError("rank_tol chooses the ranks, so leave out ranks and prior_mean")
        return select_ranks_by_tolerance(sample, rank_tol)
    requested_ranks = None if ranks is None else inputs.validate_ranks(ranks, sample.shape)
    if prior_cores is None:
        return requested_ranks or noise.estimate_ranks(sample, noise_variance)
    prior_ranks = inputs.validate_ranks(get_ranks(prior_cores), sample.shape)
    if requested_ranks not in (None, prior_ranks):
        raise InputError(f"ranks are {requested_ranks}, but prior_mean has ranks {prior_ranks}")
    return prior_ranks
