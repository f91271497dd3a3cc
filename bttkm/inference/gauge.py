"""The gauge step of a tensor train with a zero-mean prior.

Replacing two neighbouring cores by ``W_{d−1} Q`` and ``Q⁻¹ W_d`` leaves f unchanged, and coordinate
ascent converges slowly along that direction. Maximising the ELBO over Q and λ_d jointly aligns the
bond with its principal components, so that λ separates the irrelevant components from the rest.
"""

import numpy as np

from bttkm.inference.posterior import Posterior
from bttkm.inference.rows.packing import get_triangle_layout
from bttkm.typing import Array


def _compute_bond_moment(posterior: Posterior, core_index: int, axis: int) -> Array:
    """Return ``E[Wᵀ (Λ ⊗ Δ) W]`` (R, R) on one rank ``axis``, with the Λ of the other axis."""
    factor = posterior.factors[core_index]
    positions, scales = zip(*map(get_triangle_layout, factor.ranks), strict=True)
    table = factor.core.compute_weighted_moment(factor.feature_precision)
    table = np.moveaxis(table.reshape(len(scales[0]), -1), axis, -1)
    other_axis = 1 - axis
    other_precision = posterior.get_core_prior(core_index).rank_precisions[other_axis]
    packed_moment = other_precision @ table[positions[other_axis].diagonal()]
    return (packed_moment / scales[axis])[positions[axis]]


def optimize_gauge(posterior: Posterior, bond: int) -> None:
    """Apply ``Q = (n1/n2)^(1/4) L_B V S^(−1/2)`` to ``bond``. Its λ must be updated next.

    L_A and L_B are the Cholesky factors of the two cores' weighted second moments on the bond,
    ``L_Aᵀ L_B = U S Vᵀ``, and n1 and n2 count the cores' weights. Q is the exact optimum under a
    flat prior on λ.
    """
    left = posterior.factors[bond - 1]
    right = posterior.factors[bond]
    left_cholesky = np.linalg.cholesky(_compute_bond_moment(posterior, bond - 1, 1))
    right_cholesky = np.linalg.cholesky(_compute_bond_moment(posterior, bond, 0))
    u, singular_values, vt = np.linalg.svd(left_cholesky.T @ right_cholesky)
    balance = (left.deviations.counts.sum() / right.deviations.counts.sum()) ** 0.25
    left.transform_axis(1, (right_cholesky @ vt.T * (balance / np.sqrt(singular_values))).T)
    right.transform_axis(0, (left_cholesky @ u / (balance * np.sqrt(singular_values))).T)
