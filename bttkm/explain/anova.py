"""The variances of a latent function f under independent inputs, exact or sampled.

f is its mean, plus main effects, plus interactions that are orthogonal to those. Whatever has a
closed form within the budget is exact, and serves as a control variate for the remainder.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, combinations_with_replacement

import numpy as np

from bttkm.explain.chain import TabulatedChain, compute_pair_variances
from bttkm.explain.contraction import Covariances, contract_chains, plan_contraction
from bttkm.explain.output import Output, Term
from bttkm.explain.product_sum import ProductSum
from bttkm.explain.queries import InputDistribution, PairedSample
from bttkm.explain.variances import SwapValues, Variances
from bttkm.typing import Array

CONTROL_VARIATE_BUDGET_FRACTION = 0.1  # for contractions that reduce an error, but leave one


@dataclass(frozen=True)
class Anova:
    """The decomposition of ``output`` under ``distribution``.

    Second-order variances are computed for the pairs of the sorted ``pair_inputs`` only.
    """

    output: Output
    distribution: InputDistribution
    pair_inputs: Sequence[int] = ()

    @cached_property
    def main_effects(self) -> list[Array]:
        """``E[f | x_j] − E[f]`` (V_j,) for each input, over the terms that have a closed form."""
        return self._sum_main_effects(self.output.terms)

    @cached_property
    def exact_variances(self) -> Variances | None:
        """The variances of f, or None if a part of them must be sampled."""
        if self._sampled_terms or self._interaction_variances is None:
            return None
        return self._main_variances + self._interaction_variances + self._pair_variances

    def estimate_variances(self, sample: PairedSample) -> tuple[Variances, SwapValues]:
        """Return the variances of f, with their unknown parts from ``sample``, and f on it."""
        exact_values = self._evaluate_swaps(self._exact_terms, sample)
        values = exact_values + self._evaluate_swaps(self._sampled_terms, sample)
        values = values.transform_linearly(offset=self.output.function.intercept)
        if self.exact_variances:
            return self.exact_variances, values
        with_pairs = bool(self.pair_inputs)
        main_values = SwapValues.from_effects(self.main_effects, sample)
        estimate = (values - main_values).estimate_variances(with_pairs)
        if all(term.explainer.has_main_effects for term in self.output.terms):
            estimate = replace(estimate, first=np.zeros_like(estimate.first))
        else:  # the remainder has main effects of its own, which correlate with the known ones
            correlated = values.estimate_variances(False) - main_values.estimate_variances(False)
            estimate = replace(correlated, pairs=estimate.pairs)

        control = exact_values - SwapValues.from_effects(self._exact_main_effects, sample)
        sampled_control = control.estimate_variances(with_pairs)
        estimate += self._pair_variances
        estimate = replace(estimate, pairs=estimate.pairs - sampled_control.pairs)
        if known := self._interaction_variances:
            estimate = replace(
                estimate,
                overall=estimate.overall + known.overall - sampled_control.overall,
                total=estimate.total + known.total - sampled_control.total,
            )
        return self._main_variances + estimate, values

    @cached_property
    def _exact_terms(self) -> list[Term]:
        """The terms whose interactions can be tabulated within the budget."""
        return [
            term
            for term in self.output.terms
            if term.explainer.has_exact_interactions(self.distribution)
        ]

    @cached_property
    def _sampled_terms(self) -> list[Term]:
        return [term for term in self.output.terms if term not in self._exact_terms]

    @cached_property
    def _exact_main_effects(self) -> list[Array]:
        return self._sum_main_effects(self._exact_terms)

    @cached_property
    def _main_variances(self) -> Variances:
        return Variances.from_additive(self.distribution.compute_mean_squares(self.main_effects))

    @cached_property
    def _chains(self) -> list[TabulatedChain]:
        return [
            chain.scale_values(term.weight)
            for term in self._exact_terms
            for chain in term.explainer.tabulate_chains(self.distribution)
        ]

    @cached_property
    def _product_sum(self) -> ProductSum | None:
        sums = [
            product_sum.scale_values(term.weight)
            for term in self._exact_terms
            for product_sum in term.explainer.tabulate_product_sums(self.distribution)
        ]
        return ProductSum.from_sums(sums) if sums else None

    @cached_property
    def _interaction_variances(self) -> Variances | None:
        """The overall and total variances of the exact terms' interactions, if within budget."""
        covariances = self._contract_terms()
        if covariances is None:
            return None
        interacting_terms = [term for term in self._exact_terms if not term.explainer.is_additive]
        first = self.distribution.compute_mean_squares(self._sum_main_effects(interacting_terms))
        return Variances(
            overall=sum(count * part.overall for count, part in covariances) - first.sum(),
            first=np.zeros_like(first),
            total=sum(count * part.total for count, part in covariances) - first,
            pairs=np.zeros(()),
        )

    def _contract_terms(self) -> list[tuple[int, Covariances]] | None:
        """Return the covariances of each unordered pair of terms, with its count in the square."""
        remaining_cost = self.output.budget.max_contraction_entries
        if self._sampled_terms:
            remaining_cost *= CONTROL_VARIATE_BUDGET_FRACTION
        plans = []
        for first, second in combinations_with_replacement(self._chains, 2):
            plan = plan_contraction(first, second)
            plans.append((first, second, plan))
            remaining_cost -= plan.cost
            if remaining_cost < 0:
                return None
        covariances = [
            (1 if first is second else 2, contract_chains(first, second, plan))
            for first, second, plan in plans
        ]
        if product_sum := self._product_sum:
            covariances.append((1, product_sum.compute_variances()))
            covariances += [(2, product_sum.compute_covariances(chain)) for chain in self._chains]
        return covariances

    @cached_property
    def _pair_variances(self) -> Variances:
        """The second-order variances of the exact terms, with zeros in the other fields."""
        weights = self.distribution.weights
        zeros = Variances.from_additive(np.zeros(len(weights)))
        if not self.pair_inputs:
            return zeros
        pairs = compute_pair_variances(self._chains, weights, self.pair_inputs)
        if product_sum := self._product_sum:
            for i, j in combinations(self.pair_inputs, 2):
                effect = product_sum.compute_pair_effect(i, j)
                chain_effect = sum(chain.compute_pair_effect(i, j) for chain in self._chains)
                pairs[i, j] += weights[i] @ (effect * (effect + 2.0 * chain_effect)) @ weights[j]
        return replace(zeros, pairs=pairs)

    def _sum_main_effects(self, terms: Sequence[Term]) -> list[Array]:
        effects = [np.zeros(count) for count in self.distribution.value_counts]
        for term in terms:
            if term.explainer.has_main_effects:
                for j, effect in enumerate(term.explainer.get_main_effects(self.distribution)):
                    effects[j] += term.weight * effect
        return effects

    def _evaluate_swaps(self, terms: Sequence[Term], sample: PairedSample) -> SwapValues:
        zeros = [np.zeros(count) for count in self.distribution.value_counts]
        values = SwapValues.from_effects(zeros, sample)
        for term in terms:
            values += term.explainer.evaluate_swaps(sample).transform_linearly(term.weight)
        return values
