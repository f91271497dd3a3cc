"""BTN-Kernels as its authors' code computes it, for comparison with their published scores.

For CP weights, let m_d and V_d be the mean and covariance of factor d's values at a row. The exact
second moment is ``H = Π_d (m_d m_dᵀ + V_d)``. The published code uses ``Π_d m_d m_dᵀ + Π_d V_d`` in
the Gram matrix and in τ. Without the cross terms the factors shrink far less.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from bttkm.inference.column import Column, Features, Indicators
from bttkm.inference.cores.base import Statistics, Transfer
from bttkm.inference.rows.blocks import RowBlocks
from bttkm.inference.rows.packing import Index, get_triangle_indices
from bttkm.inference.sweep import Inference
from bttkm.typing import Array


@dataclass(frozen=True)
class _PartialFeatures:
    """``features`` whose transfer gives (m, m mᵀ) if ``is_mean_term``, and otherwise (0, V)."""

    features: Features | Indicators
    is_mean_term: bool

    def evaluate_transfer(
        self, value_indices: Index | slice, transfer: Transfer
    ) -> tuple[Array, Array]:
        mean, second_moment = self.features.evaluate_transfer(value_indices, transfer)
        rows, columns = get_triangle_indices(mean.shape[1])
        mean_product = mean[:, rows] * mean[:, columns]
        if self.is_mean_term:
            return mean, mean_product
        return np.zeros_like(mean), second_moment - mean_product

    def accumulate_statistics(self, *arguments: Any) -> None:
        self.features.accumulate_statistics(*arguments)


def _select_term(columns: list[Column], is_mean_term: bool) -> list[Column]:
    """Return the columns that propagate only ``Π m mᵀ``, or only ``Π V``."""
    return [
        replace(column, features=cast(Features, _PartialFeatures(column.features, is_mean_term)))
        for column in columns
    ]


class _TwoTermRowBlocks(RowBlocks):
    """Runs every pass twice, once for each term of the published second moment."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._covariance_blocks = RowBlocks(*arguments)

    def select_columns(self, indices: list[int]) -> None:
        super().select_columns(indices)
        self._covariance_blocks.select_columns(indices)

    def run_right_pass(self, columns: list[Column], *arguments: Any) -> tuple[Array, Array]:
        mean_columns = _select_term(columns, is_mean_term=True)
        covariance_columns = _select_term(columns, is_mean_term=False)
        mean, _ = super().run_right_pass(mean_columns, *arguments)
        _, variance = self._covariance_blocks.run_right_pass(covariance_columns, *arguments)
        return mean, variance

    def iter_statistics(self, columns: list[Column], *arguments: Any) -> Iterator[Statistics]:
        mean_columns = _select_term(columns, is_mean_term=True)
        covariance_columns = _select_term(columns, is_mean_term=False)
        covariance_terms = self._covariance_blocks.iter_statistics(covariance_columns, *arguments)
        for shift, gram in super().iter_statistics(mean_columns, *arguments):
            yield Statistics(shift, gram + next(covariance_terms).gram)


class PublishedInference(Inference):
    """`Inference` with the published second moment.

    Its objective is not a lower bound and is not monotonic, so convergence takes three sweeps.
    """

    row_blocks_class = _TwoTermRowBlocks
    n_iter_no_change = 3
