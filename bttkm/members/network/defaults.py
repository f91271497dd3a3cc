"""The default priors and sizes of one network."""

from typing import NamedTuple

import numpy as np

from bttkm.inference.gamma import Gamma
from bttkm.inference.priors import (
    ARD_DIFFUSE_PRIOR,
    CentredPrior,
    FastCentredPrior,
    FastZeroMeanPrior,
    Prior,
    ZeroMeanPrior,
)

WARM_UP_SWEEPS = 3
# For a standardised target. It is high so that the cores fit the data before ARD starts.
WARM_UP_NOISE_PRECISION = {"centred": 30.0, "zero": 1e4}
WARM_UP_JITTER = 1e-15  # at so high a τ, the rounding error of a Gram matrix can exceed the prior
SUBSPACE_TOL = 1e-3  # of `find_subspace`, under the thesis's updates
THESIS_NOISE_PRIOR = Gamma(1e-2, 1e-3)
MIN_LEVEL_ROWS = 5.0  # levels with fewer rows on average get additive effects only


class NetworkSize(NamedTuple):
    rank: int
    basis_count: int


def get_default_prior(prior_mean: str, ard: str, input_count: int) -> Prior:
    """Return the prior for ``prior_mean`` "centred" or "zero", and ``ard`` "fast" or "plain".

    Among many irrelevant inputs some fit the noise, so the centred prior's g0 grows with
    ``input_count``.
    """
    if prior_mean == "zero":
        if ard == "fast":
            return FastZeroMeanPrior(feature_tol=0.3, rank_tol=1e-8)
        return ZeroMeanPrior(feature_tol=0.3, rank_tol=1e-4)
    shape = max(0.1 * float(np.log10(input_count / 20)), ARD_DIFFUSE_PRIOR.shape)
    prior_class = FastCentredPrior if ard == "fast" else CentredPrior
    return prior_class(ARD_DIFFUSE_PRIOR._replace(shape=shape), feature_tol=0.05, rank_tol=1e-4)


def get_default_size(row_count: int, input_count: int) -> NetworkSize:
    """Return R and M, which grow with the number of rows for each input."""
    log_rows_per_input = np.log10(row_count / input_count)
    rank = int(np.interp(log_rows_per_input, [1.0, 1.5, 2.6], [3, 4.9, 6]))
    basis_count = int(np.interp(log_rows_per_input, [0.0, 1.0, 1.6, 3.0], [6, 8, 14, 16]))
    if input_count > 40:
        return NetworkSize(min(rank, 4), min(basis_count, 10))
    return NetworkSize(min(rank, 4) if row_count < 1200 else rank, basis_count)


def get_default_bin_count(row_count: int) -> int:
    """Return the initial number of bins for each input: about one for every 32 rows."""
    return int(np.clip(row_count // 32, 256, 1024))
