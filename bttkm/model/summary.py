"""Diagnostics of a fit. Prediction needs none of them."""

from dataclasses import dataclass, field

import numpy as np

from bttkm.typing import Array


@dataclass(frozen=True)
class NetworkSummary:
    """For each output: E[λ] of each bond, E[δ] of each core, and the ELBO after each sweep."""

    rank_precisions: list[list[Array]]
    feature_precisions: list[list[Array]]
    elbos: list[Array]
    sweeps: int
    converged: bool
    collapsed: bool = False


def _make_empty_indices() -> np.ndarray:
    return np.empty(0, np.intp)


@dataclass(frozen=True)
class EnsembleSummary:
    """The settings of the member with the largest weight, and how the ensemble was selected.

    ``oof_indices`` and ``outlier_indices`` are row indices of the ``X`` passed to ``fit``, or
    None after loading a file without training data.
    ``member_weights`` maps a member type to its fraction of the total stack weight, and
    ``validation`` names the type of the folds.
    """

    rank: int
    basis_count: int
    tempering: float
    sweeps: int
    oof_indices: np.ndarray | None = field(default_factory=_make_empty_indices)
    outlier_indices: np.ndarray | None = field(default_factory=_make_empty_indices)
    member_weights: dict[str, float] = field(default_factory=dict)
    validation: str = "random"
