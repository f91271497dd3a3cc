"""The inputs of an explanation. All outputs of a model share them, and so share cached results."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
from scipy.stats import qmc

from bttkm.features.marginal import Marginal
from bttkm.features.points import Points, make_column_points
from bttkm.model.background import BackgroundData
from bttkm.typing import Array

MAX_GRID_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class Budget:
    """The limits above which a result is sampled instead of exact.

    They count operations, not seconds, so results are reproducible. Each allows about a second.

    Attributes
    ----------
    max_contraction_entries : float
        The tensor entries formed when contracting all pairs of networks.
    max_grid_points : int
        The combinations of input values that are enumerated for Sobol indices.
    max_kernel_flops : float
        The floating-point operations of the matrix products for one kernel model.
    max_kernel_entries : float
        The entries of the kernel matrix that are evaluated for Sobol indices.
    max_coalition_entries : float
        The entries of the kernel matrix that are evaluated for one row's Shapley values.
    max_predictions, max_row_predictions : int
        The rows that a sampled member predicts for one Sobol analysis or effect, and for one row's
        Shapley values.
    """

    max_contraction_entries: float = 1e8
    max_grid_points: int = 2**15
    max_kernel_flops: float = 1e10
    max_kernel_entries: float = 6e7
    max_coalition_entries: float = 1.5e6
    max_predictions: int = 2**17
    max_row_predictions: int = 2**12


@dataclass(frozen=True, eq=False)
class Query:
    """A base class that caches the results computed from an instance."""

    _results: dict[tuple[Callable, int], Any] = field(default_factory=dict, init=False, repr=False)

    def apply_cached[M, T](self, function: Callable[[M, Self], T], model: M) -> T:
        """Return ``function(model, self)``, computed once for each function and model object."""
        key = (function, id(model))
        if key not in self._results:
            # Holding the model prevents the reuse of its id.
            self._results[key] = (function(model, self), model)
        return self._results[key][0]


@dataclass(frozen=True, eq=False)
class InputDistribution(Query):
    """D independent inputs, of which input j has the V_j weighted values of ``marginals[j]``."""

    marginals: list[Marginal]
    _samples: dict[tuple[int, int], PairedSample] = field(default_factory=dict, init=False)

    @cached_property
    def weights(self) -> list[Array]:
        """The probabilities (V_j,) of each input's values."""
        return [marginal.weights for marginal in self.marginals]

    @cached_property
    def value_counts(self) -> list[int]:
        """V_j for each input."""
        return [len(marginal.values) for marginal in self.marginals]

    @cached_property
    def marginal_points(self) -> list[Points]:
        """For each input, the points at which it has its V_j values."""
        return [make_column_points(marginal.values, j) for j, marginal in enumerate(self.marginals)]

    @cached_property
    def grid_points(self) -> Points:
        """Every combination of the inputs' values, with the last input varying fastest."""
        return Points(np.array(list(product(*(marginal.values for marginal in self.marginals)))))

    def compute_mean_squares(self, curves: list[Array]) -> Array:
        """Return ``E[curves[j]²]`` (D,), for one array (V_j,) for each input."""
        pairs = zip(self.weights, curves, strict=True)
        return np.array([weights @ curve**2 for weights, curve in pairs])

    def draw_sample(self, pair_count: int, seed: int) -> PairedSample:
        """Return ``pair_count`` scrambled Sobol pairs. Equal arguments give the same object."""
        if (pair_count, seed) not in self._samples:
            shape = (len(self.marginals), 2, pair_count)
            dimension = 2 * len(self.marginals)
            rng = np.random.default_rng(seed)
            if dimension > qmc.Sobol.MAXDIM:
                levels = rng.random(shape)
            else:
                levels = qmc.Sobol(dimension, seed=rng).random(pair_count).T.reshape(shape)
            indices = [
                marginal.find_quantile_indices(input_levels)
                for marginal, input_levels in zip(self.marginals, levels, strict=True)
            ]
            self._samples[pair_count, seed] = PairedSample(self, np.array(indices))
        return self._samples[pair_count, seed]


@dataclass(frozen=True, eq=False)
class PairedSample(Query):
    """n pairs of independent points A and B, as ``indices`` (D, 2, n) into each input's values."""

    distribution: InputDistribution
    indices: np.ndarray

    @cached_property
    def table(self) -> Array:
        """The encoded points, of shape (2, n, D)."""
        pairs = zip(self.distribution.marginals, self.indices, strict=True)
        return np.stack([marginal.values[indices] for marginal, indices in pairs], axis=-1)

    @cached_property
    def first_points(self) -> Points:
        """The points A."""
        return Points(self.table[0])


@dataclass(frozen=True, eq=False)
class GridQuery(Query):
    """Each row of ``background``, with the one or two inputs in ``grids`` set to each value."""

    background: BackgroundData
    grids: dict[int, Array]
    _subsamples: dict[int, GridQuery] = field(default_factory=dict, init=False)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each grid."""
        return tuple(len(values) for values in self.grids.values())

    @property
    def cell_count(self) -> int:
        """The number of combinations of the grids' values."""
        return int(np.prod(self.shape))

    @cached_property
    def blocks(self) -> list[GridQuery]:
        """The queries of consecutive blocks of rows. A block's weights are not renormalised."""
        return list(self._iter_blocks())

    def subsample_rows(self, row_count: int) -> GridQuery:
        """Return the query of at most ``row_count`` rows. Equal counts give the same object."""
        if row_count >= len(self.background.rows):
            return self
        subsample = GridQuery(self.background.subsample(row_count), self.grids)
        return self._subsamples.setdefault(row_count, subsample)

    def build_table(self) -> Array:
        """Return every row at every cell, of shape (rows · cells, D)."""
        table = np.repeat(self.background.rows[:, np.newaxis], self.cell_count, axis=1)
        coordinates = np.meshgrid(*self.grids.values(), indexing="ij")
        for input_index, values in zip(self.grids, coordinates, strict=True):
            table[..., input_index] = values.ravel()
        return table.reshape(-1, table.shape[-1])

    def _iter_blocks(self) -> Iterator[GridQuery]:
        background = self.background
        block_size = max(MAX_GRID_BLOCK_CELLS // self.cell_count, 1)
        for start in range(0, len(background.rows), block_size):
            rows = slice(start, start + block_size)
            block = replace(
                background, rows=background.rows[rows], weights=background.weights[rows]
            )
            yield GridQuery(block, self.grids)


@dataclass(frozen=True, eq=False)
class ShapleyQuery(Query):
    """The encoded rows ``table`` (rows, D) to explain against ``background``, within ``budget``."""

    table: Array
    background: BackgroundData
    budget: Budget = Budget()

    @cached_property
    def points(self) -> Points:
        return Points(self.table)

    @cached_property
    def background_points(self) -> Points:
        return Points(self.background.rows)
