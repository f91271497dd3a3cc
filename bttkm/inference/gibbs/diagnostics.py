"""Convergence diagnostics of Markov chains, after Vehtari et al. (2021).

``draws`` is (chains, draws, quantities). Each chain is split in half, so that a trend within one
chain counts as disagreement, and the draws are rank-normalised, so that heavy tails do not hide it.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, special
lazy from scipy import stats

from bttkm.typing import Array


class Diagnostics(NamedTuple):
    """Split R-hat and the bulk effective sample size of each quantity."""

    r_hat: Array
    effective_sample_size: Array


def compute_diagnostics(draws: Array) -> Diagnostics:
    """Return ``R̂ = √(V/W)`` and ``ESS = draws / (1 + 2 Σ_t ρ_t)``, for 4 or more draws a chain.

    W is the variance within chains, V the pooled variance, and ρ the pooled autocorrelation, which
    is truncated by Geyer's initial monotone sequence.
    """
    length = draws.shape[1] // 2
    chains = _normalize_ranks(np.concatenate([draws[:, :length], draws[:, -length:]]))
    chain_means = chains.mean(axis=1, keepdims=True)
    spectra = np.abs(fft.rfft(chains - chain_means, 2 * length, axis=1)) ** 2
    autocovariance = fft.irfft(spectra.mean(axis=0), axis=0)[:length] / length
    within_variance = np.maximum(autocovariance[0] * length / (length - 1), 1e-12)
    between_variance = chain_means[:, 0].var(axis=0, ddof=1)
    pooled_variance = within_variance * (length - 1) / length + between_variance

    autocorrelation = 1.0 - (within_variance - autocovariance) / pooled_variance
    autocorrelation[0] = 1.0
    pair_sums = autocorrelation[: length // 2 * 2].reshape(length // 2, 2, -1).sum(axis=1)
    monotone_sums = np.maximum(np.minimum.accumulate(pair_sums, axis=0), 0.0)
    draw_count = len(chains) * length
    autocorrelation_time = np.maximum(2.0 * monotone_sums.sum(axis=0) - 1.0, 1.0)
    return Diagnostics(
        np.sqrt(pooled_variance / within_variance), draw_count / autocorrelation_time
    )


def _normalize_ranks(draws: Array) -> Array:
    """Replace each quantity's draws by the normal quantiles of their ranks over all chains."""
    ranks = stats.rankdata(draws.reshape(-1, draws.shape[-1]), axis=0)
    return special.ndtri((ranks - 0.375) / (len(ranks) + 0.25)).reshape(draws.shape)
