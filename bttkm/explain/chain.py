"""A tensor network as a chain: a product of one matrix W_j(x_j) for each input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations

import numpy as np

from bttkm.typing import Array


def iter_interfaces(matrices: Sequence[Array]) -> Iterator[tuple[Array, Array]]:
    """Yield the products before (..., R) and after (..., R') each matrix (..., R, R')."""
    left = np.ones((*matrices[0].shape[:-2], 1))
    rights = [left]
    for matrix in matrices[:0:-1]:
        rights.append(np.einsum("...ab,...b->...a", matrix, rights[-1]))
    for matrix in matrices:
        yield left, rights.pop()
        left = np.einsum("...a,...ab->...b", left, matrix)


def sum_chains_on_grid(row_matrices: list[Array], grid_matrices: dict[int, Array]) -> Array:
    """Return the sum of S chains at each row and grid cell, of shape (rows, *grid lengths).

    ``row_matrices`` has each W_j (rows, S, R, R'). ``grid_matrices`` maps up to two increasing
    positions to the W_j (grid length, S, R, R') that replace them.
    """
    interfaces = list(iter_interfaces(row_matrices))
    first = min(grid_matrices, default=0)
    last = max(grid_matrices, default=0)
    left = interfaces[first][0]
    right = interfaces[last][1]
    if not grid_matrices:
        return np.einsum("nsb,nsb->n", row_matrices[0][:, :, 0], right)
    if first == last:
        environments = left[..., np.newaxis] * right[:, :, np.newaxis]
        return np.tensordot(environments, grid_matrices[first], ((1, 2, 3), (1, 2, 3)))
    # At each row, a surface is a product (first grid, S · R) @ (S · R, second grid).
    before = np.einsum("nsa,gsab->nsgb", left, grid_matrices[first], optimize=True)
    if between := row_matrices[first + 1 : last]:
        before = before @ reduce(np.matmul, between)
    after = np.einsum("nsb,hsab->nsah", right, grid_matrices[last], optimize=True)
    return np.einsum("nsga,nsah->ngh", before, after, optimize=True)


@dataclass(frozen=True)
class TabulatedChain:
    """A chain at each value of independent inputs.

    ``matrices`` maps each of its inputs, in the chain's order, to W_j (V_j, R, R'). The first has
    R = 1, and the last R' = 1. ``weights`` has the probabilities (V_j,) of all D inputs.

    With ``W̄_j = E[W_j]``, the ANOVA term of a set of inputs is the product with ``W_j − W̄_j`` at
    those inputs, and ``W̄_j`` at the others.
    """

    matrices: dict[int, Array]
    weights: list[Array]

    def scale_values(self, factor: float) -> TabulatedChain:
        """Return the chain of ``factor · f``."""
        first = next(iter(self.matrices))
        return TabulatedChain(self.matrices | {first: factor * self.matrices[first]}, self.weights)

    @cached_property
    def mean_matrices(self) -> list[Array]:
        """W̄_j, in the chain's order."""
        return [np.tensordot(self.weights[j], matrix, 1) for j, matrix in self.matrices.items()]

    @property
    def mean(self) -> float:
        """E[f]."""
        return reduce(np.matmul, self.mean_matrices).item()

    @cached_property
    def centred_factors(self) -> dict[int, tuple[Array, Array]]:
        """For each input, ``left @ (W_j − W̄_j)`` (V_j, R') and ``(W_j − W̄_j) @ right`` (V_j, R).

        ``left`` and ``right`` are the products of the mean matrices before and after it.
        """
        factors = {}
        interfaces = iter_interfaces(self.mean_matrices)
        for j, mean, (left, right) in zip(
            self.matrices, self.mean_matrices, interfaces, strict=True
        ):
            centred = self.matrices[j] - mean
            factors[j] = (left @ centred, centred @ right)
        return factors

    def compute_main_effects(self) -> list[Array]:
        """Return ``E[f | x_j] − E[f]`` (V_j,) for each of the D inputs."""
        effects = [np.zeros(len(weights)) for weights in self.weights]
        for j, (_, right) in zip(self.matrices, iter_interfaces(self.mean_matrices), strict=True):
            effects[j] = self.centred_factors[j][0] @ right
        return effects

    def compute_pair_effect(self, i: int, j: int) -> Array:
        """Return the ANOVA term of the inputs i and j, of shape (V_i, V_j)."""
        inputs = list(self.matrices)
        if i not in inputs or j not in inputs:
            return np.zeros((len(self.weights[i]), len(self.weights[j])))
        if inputs.index(i) > inputs.index(j):
            return self.compute_pair_effect(j, i).T
        between = self.mean_matrices[inputs.index(i) + 1 : inputs.index(j)]
        return reduce(np.matmul, between, self.centred_factors[i][0]) @ self.centred_factors[j][1].T


def compute_pair_variances(
    chains: Sequence[TabulatedChain], weights: list[Array], input_indices: Sequence[int]
) -> Array:
    """Return the second-order variances (D, D) of the sum of ``chains``, in the upper triangle.

    Only the pairs of the sorted ``input_indices`` are computed. In one chain a pair's term is
    ``u(x_i) @ middle @ v(x_j)``, with the `TabulatedChain.centred_factors` u and v. The Gram matrix
    of all chains' factors at each input then gives the variance, at a cost independent of V_j.
    """
    input_count = len(weights)
    chain_count = len(chains)
    rank = max((mean.shape[1] for chain in chains for mean in chain.mean_matrices), default=1)
    # Every chain is padded with zeros to D matrices of that rank.
    factors = [np.zeros((len(values), 2, chain_count, rank)) for values in weights]
    means = np.zeros((chain_count, input_count, rank, rank))
    positions = np.full((chain_count, input_count), -1)
    for chain_index, chain in enumerate(chains):
        for position, (j, mean) in enumerate(zip(chain.matrices, chain.mean_matrices, strict=True)):
            positions[chain_index, j] = position
            means[chain_index, position, : mean.shape[0], : mean.shape[1]] = mean
            for side, factor in enumerate(chain.centred_factors[j]):
                factors[j][:, side, chain_index, : factor.shape[1]] = factor
    used_inputs = [j for j in input_indices if (positions[:, j] >= 0).any()]
    grams = {}
    for j in used_inputs:
        flat = factors[j].reshape(len(weights[j]), -1)
        grams[j] = (flat.T * weights[j]) @ flat

    columns = np.arange(chain_count * rank).reshape(chain_count, rank)

    def multiply_gram(matrices: Array, input_index: int, sides: np.ndarray) -> Array:
        """Multiply each chain's matrix with the Gram matrix of the factors on its side."""
        selected = (columns + columns.size * sides[:, np.newaxis]).ravel()
        gram = grams[input_index][np.ix_(selected, selected)]
        return (matrices @ gram.reshape(chain_count, rank, -1)).reshape(columns.size, -1)

    variances = np.zeros((input_count, input_count))
    reversed_means = means[:, ::-1].swapaxes(2, 3)
    middles = {}
    for i, j in combinations(used_inputs, 2):
        if i not in middles:
            forward = _multiply_between(means, positions[:, i])
            backward = _multiply_between(reversed_means, input_count - 1 - positions[:, i])
            middles = {i: forward + backward[:, ::-1]}
        middle = middles[i][np.arange(chain_count), positions[:, j]]
        is_reversed = positions[:, i] > positions[:, j]
        left = multiply_gram(middle.swapaxes(1, 2), i, is_reversed)
        right = multiply_gram(middle, j, ~is_reversed)
        variances[i, j] = np.vdot(left, right.T)
    return variances


def _multiply_between(matrices: Array, starts: np.ndarray) -> Array:
    """Return the product of ``matrices`` (chains, D, R, R) strictly between a start and each index.

    ``starts`` has one position for each chain. The product is 0 up to that position.
    """
    products = np.zeros(matrices.shape)
    for position in range(1, matrices.shape[1]):
        products[:, position] = products[:, position - 1] @ matrices[:, position - 1]
        products[starts == position - 1, position] = np.eye(matrices.shape[-1])
    return products
