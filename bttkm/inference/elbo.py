"""The network's terms of the evidence lower bound (ELBO, 2-17), with their constants."""

import numpy as np

from bttkm.inference.gamma import Gamma
from bttkm.inference.posterior import Posterior, sum_onto_axis


def compute_network_elbo(
    posterior: Posterior, feature_prior: Gamma, rank_prior: Gamma | None
) -> float:
    """Return ``E[ln p(W, δ, λ)] − E[ln q(W, δ, λ)]``. The likelihood supplies the other terms.

    Unlike equation 2-42 as printed, the entropy has the log-determinant of the full Σ. If
    ``rank_prior`` is None, λ is a constant.
    """
    elbo = 0.0
    core_counts = []
    for core_index, factor in enumerate(posterior.factors):
        weighted_squares, counts = posterior.compute_weighted_squares(core_index)
        elbo += 0.5 * (factor.core.log_det + (counts - weighted_squares).sum())
        core_counts.append(counts)

    feature_counts = np.concatenate([sum_onto_axis(counts, -1) for counts in core_counts])
    feature_precisions = np.concatenate([factor.feature_precision for factor in posterior.factors])
    elbo += feature_prior.compute_elbo(feature_counts, feature_precisions)

    free_bonds = posterior.free_bonds
    if not free_bonds:
        return float(elbo)
    rank_counts = np.hstack(
        [
            sum(sum_onto_axis(core_counts[core_index], axis) for core_index, axis in core_axes)
            for core_axes in free_bonds.values()
        ]
    )
    rank_precisions = np.concatenate([posterior.rank_precisions[bond] for bond in free_bonds])
    if rank_prior is None:
        return float(elbo + rank_counts @ np.log(rank_precisions) / 2)
    return float(elbo + rank_prior.compute_elbo(rank_counts, rank_precisions))
