"""The covariance of two chains under independent inputs, for any order of each chain.

Each input is a tensor ``E[A(x) ⊗ B(x)]`` on up to two bonds of either chain. For chains in the same
order, the cost of the contraction is linear in the inputs. Otherwise more bonds stay open during
it, and the cost is exponential in their number.
"""

from collections import defaultdict
from math import prod
from typing import NamedTuple

import numpy as np

from bttkm.explain.chain import TabulatedChain
from bttkm.typing import Array

MAX_PLAN_COST = 1e15  # planning stops here, far above any budget

type Bond = tuple[int, int]  # the chain (0 or 1), and the position in it


class Covariances(NamedTuple):
    """``overall`` is Cov[f, g], and ``total`` (D,) is ``E[Cov[f, g | all inputs but j]]``."""

    overall: float
    total: Array


class Tensor(NamedTuple):
    """An array with the bond of each axis."""

    entries: Array
    bonds: list[Bond]

    def contract_with(self, other: Tensor) -> Tensor:
        """Sum the product of both tensors over their common bonds."""
        common = [bond for bond in self.bonds if bond in other.bonds]
        axes = [self.bonds.index(bond) for bond in common]
        other_axes = [other.bonds.index(bond) for bond in common]
        open_bonds = [bond for bond in self.bonds + other.bonds if bond not in common]
        return Tensor(np.tensordot(self.entries, other.entries, (axes, other_axes)), open_bonds)


class ContractionPlan(NamedTuple):
    """``bond_ranks`` has each input's bonds, in contraction order. ``cost`` counts entries."""

    bond_ranks: dict[int, dict[Bond, int]]
    cost: float


def plan_contraction(first: TabulatedChain, second: TabulatedChain) -> ContractionPlan:
    """Return the cheaper of the greedy plans that start at either chain's first input."""
    bond_ranks: dict[int, dict[Bond, int]] = defaultdict(dict)
    bond_inputs = defaultdict(list)
    for chain_index, chain in enumerate((first, second)):
        for position, (input_index, matrices) in enumerate(chain.matrices.items()):
            ranks = {
                (chain_index, position + axis): rank
                for axis, rank in enumerate(matrices.shape[1:])
                if rank > 1
            }
            bond_ranks[input_index] |= ranks
            for bond in ranks:
                bond_inputs[bond].append(input_index)

    def plan_greedily(input_index: int) -> ContractionPlan:
        """Always contract the adjacent input that leaves the smallest tensor."""
        contracted: dict[int, dict[Bond, int]] = {}
        open_bonds: set[tuple[Bond, int]] = set()

        def count_entries(candidate: int) -> int:
            return prod(rank for _, rank in open_bonds ^ bond_ranks[candidate].items())

        cost = 0
        while True:
            cost += count_entries(input_index)
            open_bonds ^= set(bond_ranks[input_index].items())
            contracted[input_index] = bond_ranks[input_index]
            if len(contracted) == len(bond_ranks) or cost > MAX_PLAN_COST:
                return ContractionPlan(contracted, cost)
            adjacent = {j for bond, _ in open_bonds for j in bond_inputs[bond]} - contracted.keys()
            if adjacent:
                input_index = min(sorted(adjacent), key=count_entries)
            else:
                input_index = next(j for j in bond_ranks if j not in contracted)

    plans = [plan_greedily(next(iter(chain.matrices))) for chain in (first, second)]
    return min(plans, key=lambda plan: plan.cost)


def contract_chains(
    first: TabulatedChain, second: TabulatedChain, plan: ContractionPlan
) -> Covariances:
    """Return the covariances of two chains, contracting their inputs in the order of ``plan``."""
    moments = []
    centred_moments = []
    for input_index, ranks in plan.bond_ranks.items():
        weights = first.weights[input_index]
        ones = np.ones(len(weights))
        first_entries = first.matrices.get(input_index, ones).reshape(len(weights), -1)
        second_entries = second.matrices.get(input_index, ones).reshape(len(weights), -1)
        moment = (first_entries.T * weights) @ second_entries
        centred = moment - np.outer(weights @ first_entries, weights @ second_entries)
        shape = tuple(ranks.values())
        moments.append(Tensor(moment.reshape(shape), list(ranks)))
        centred_moments.append(Tensor(centred.reshape(shape), list(ranks)))

    prefix = Tensor(np.ones(()), [])
    suffixes = [prefix]
    for tensor in moments[:0:-1]:
        suffixes.append(suffixes[-1].contract_with(tensor))
    total = np.zeros(len(first.weights))
    for input_index, tensor, centred_tensor in zip(
        plan.bond_ranks, moments, centred_moments, strict=True
    ):
        result = prefix.contract_with(centred_tensor).contract_with(suffixes.pop())
        total[input_index] = result.entries
        prefix = prefix.contract_with(tensor)
    return Covariances(float(prefix.entries) - first.mean * second.mean, total)
