"""The mean-field posterior of a network (2-18)."""

from dataclasses import dataclass

import numpy as np

from bttkm.inference.cores.base import (
    Core,
    CorePrior,
    Deviations,
    compute_outer_product,
    multiply_axis,
)
from bttkm.inference.networks import CoreAxis, Network
from bttkm.inference.rows.packing import Index
from bttkm.typing import Array


@dataclass
class Factor:
    """q(W) of one core, with its prior mean W₀ and ``feature_precision`` = E[δ].

    ``column_index`` and ``feature_indices`` identify its column and the features left by pruning.
    """

    core: Core
    prior_mean: Array
    feature_precision: Array
    column_index: int
    feature_indices: Index

    @property
    def ranks(self) -> tuple[int, ...]:
        return self.prior_mean.shape[:-1]

    @property
    def deviations(self) -> Deviations:
        return self.core.compute_deviations(self.prior_mean)

    def transform_axis(self, axis: int, matrix: Array) -> None:
        """Multiply one rank ``axis`` of the core and of its prior mean by ``matrix``."""
        self.core = self.core.transform_axis(axis, matrix)
        self.prior_mean = multiply_axis(matrix, self.prior_mean, axis)

    def select_features(self, indices: Index) -> None:
        """Keep only the features at ``indices`` among the present ones."""
        self.core = self.core.select_features(indices)
        self.prior_mean = self.prior_mean[..., indices]
        self.feature_precision = self.feature_precision[indices]
        self.feature_indices = self.feature_indices[indices]


@dataclass
class Posterior:
    """The ``factors`` of the cores in order, and ``rank_precisions`` = E[λ] of each bond."""

    network: Network
    factors: list[Factor]
    rank_precisions: list[Array]

    @property
    def free_bonds(self) -> dict[int, list[CoreAxis]]:
        """The core axes on each bond that is not a boundary, by the bond's index."""
        bond_axes = self.network.list_bond_axes(len(self.factors))
        return {bond: core_axes for bond, core_axes in enumerate(bond_axes) if core_axes}

    def get_core_prior(self, core_index: int) -> CorePrior:
        """Return the prior of a core under the current λ and δ."""
        factor = self.factors[core_index]
        bonds = self.network.get_core_bonds(core_index)
        rank_precisions = [self.rank_precisions[bond] for bond in bonds]
        return CorePrior(factor.prior_mean, rank_precisions, factor.feature_precision)

    def compute_prior_precision(self, core_index: int) -> Array:
        """Return λ λ' δ of each entry of a core (2-6), (*ranks, M)."""
        prior = self.get_core_prior(core_index)
        return compute_outer_product([*prior.rank_precisions, prior.feature_precision])

    def compute_weighted_squares(self, core_index: int) -> tuple[Array, Array]:
        """Return ``λ λ' δ E[(W − W₀)²]`` of each entry of a core, and its number of weights."""
        squares, variance, counts = self.factors[core_index].deviations
        return self.compute_prior_precision(core_index) * (squares + variance), counts


def sum_onto_axis(tensor: Array, axis: int) -> Array:
    """Sum ``tensor`` over every axis except ``axis``."""
    other_axes = list(range(tensor.ndim))
    del other_axes[axis]
    return np.add.reduce(tensor, tuple(other_axes))
