"""A sum of T products, ``f(x) = Σ_t c_t Π_j F_jt(x_j)``, under independent inputs.

This is a CP network whose rank T is too large for the dense matrices of a chain.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bttkm.explain.chain import TabulatedChain, iter_interfaces
from bttkm.explain.contraction import Covariances
from bttkm.typing import Array

MAX_BLOCK_ENTRIES = 2**20


def iter_exclusive_products(factors: Sequence[Array]) -> Iterator[Array]:
    """For each of ``factors``, yield the elementwise product of all the others."""
    prefix = np.ones_like(factors[0])
    suffixes = [prefix]
    for factor in factors[:0:-1]:
        suffixes.append(suffixes[-1] * factor)
    for factor in factors:
        yield prefix * suffixes.pop()
        prefix = prefix * factor


@dataclass(frozen=True)
class ProductSum:
    """``coefficients`` (T,), with each input's ``factors`` (V_j, T) and ``weights`` (V_j,)."""

    coefficients: Array
    factors: list[Array]
    weights: list[Array]

    @classmethod
    def from_sums(cls, sums: Sequence[ProductSum]) -> ProductSum:
        """Return the sum of one or more ``sums``, by concatenating their terms."""
        factors = zip(*(term.factors for term in sums), strict=True)
        coefficients = np.concatenate([term.coefficients for term in sums])
        return cls(coefficients, [np.hstack(blocks) for blocks in factors], sums[0].weights)

    def scale_values(self, factor: float) -> ProductSum:
        """Return the sum for ``factor · f``."""
        return replace(self, coefficients=factor * self.coefficients)

    @cached_property
    def mean_factors(self) -> Array:
        """E[F_jt], of shape (D, T)."""
        pairs = zip(self.weights, self.factors, strict=True)
        return np.array([weights @ factor for weights, factor in pairs])

    @cached_property
    def centred_factors(self) -> list[Array]:
        """``F_jt − E[F_jt]`` (V_j, T) for each input."""
        return [f - mean for f, mean in zip(self.factors, self.mean_factors, strict=True)]

    @property
    def mean(self) -> float:
        """E[f]."""
        return float(self.mean_factors.prod(axis=0) @ self.coefficients)

    def compute_pair_effect(self, i: int, j: int) -> Array:
        """Return the ANOVA term of the inputs i and j, of shape (V_i, V_j)."""
        others = np.delete(self.mean_factors, [i, j], axis=0).prod(axis=0)
        return (self.centred_factors[i] * (self.coefficients * others)) @ self.centred_factors[j].T

    def compute_variances(self) -> Covariances:
        """Return the covariances of f with itself, from each input's Gram matrix (T, T).

        The Gram matrices are symmetric, so only the blocks of their upper triangle are formed.
        """
        input_count, term_count = self.mean_factors.shape
        block_size = max(MAX_BLOCK_ENTRIES // (input_count * term_count), 16)
        overall = -(self.mean**2)
        total = np.zeros(input_count)
        for start in range(0, term_count, block_size):
            rows = slice(start, start + block_size)
            row_coefficients = self.coefficients[rows]
            column_coefficients = 2.0 * self.coefficients[start:]
            column_coefficients[:block_size] = row_coefficients
            covariances = [
                (centred[:, rows].T * weights) @ centred[:, start:]
                for centred, weights in zip(self.centred_factors, self.weights, strict=True)
            ]
            moments = [
                covariance + np.outer(mean[rows], mean[start:])
                for covariance, mean in zip(covariances, self.mean_factors, strict=True)
            ]
            for j, others in enumerate(iter_exclusive_products(moments)):
                total[j] += row_coefficients @ (others * covariances[j]) @ column_coefficients
            overall += row_coefficients @ (others * moments[-1]) @ column_coefficients
        return Covariances(overall, total)

    def compute_covariances(self, chain: TabulatedChain) -> Covariances:
        """Return the covariances of f with ``chain``, by one pass along it for each term."""
        inputs = list(chain.matrices)
        absent_means = np.delete(self.mean_factors, inputs, axis=0)
        coefficients = self.coefficients * absent_means.prod(axis=0)
        covariances = [
            np.tensordot(self.centred_factors[j].T * self.weights[j], chain.matrices[j], 1)
            for j in inputs
        ]
        moments = [
            covariance + np.multiply.outer(self.mean_factors[j], mean)
            for j, covariance, mean in zip(inputs, covariances, chain.mean_matrices, strict=True)
        ]
        total = np.zeros(len(self.factors))
        for j, covariance, (left, right) in zip(
            inputs, covariances, iter_interfaces(moments), strict=True
        ):
            total[j] = coefficients @ np.einsum("ta,tab,tb->t", left, covariance, right)
        second_moment = coefficients @ np.vecdot(left, moments[-1][..., 0])
        return Covariances(second_moment - self.mean * chain.mean, total)
