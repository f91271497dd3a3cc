"""Explanations of the kernel member, a sum of product kernels over the inputs.

Main effects and partial dependence are always exact. Interaction variances and Shapley values are
exact within the budget, and sampled above it. The outputs of one model share each computation.
"""

from functools import cached_property

import numpy as np

from bttkm.explain.explainers import kernel_sums, kernel_variance
from bttkm.explain.explainers.base import Attribution, Explainer
from bttkm.explain.product_sum import ProductSum
from bttkm.explain.queries import GridQuery, InputDistribution, PairedSample, ShapleyQuery
from bttkm.explain.variances import SwapValues
from bttkm.members.kernel.model import KernelMember
from bttkm.model.background import BackgroundData
from bttkm.typing import Array

ELEMENTWISE_FLOPS = 300  # GEMM flops that take as long as the passes over one Gram entry
GRID_COST_FACTOR = 8  # a report draws many curves, and a sample of rows has a small error
MAX_ROUNDING_VARIANCE = 1e-8  # of f, whose variance is of order 1


class KernelExplainer(Explainer[KernelMember]):
    has_main_effects = True

    @cached_property
    def _term_coefficients(self) -> Array:
        """The coefficient (T,) of each product: one for each scale and inducing point."""
        return kernel_sums.scale_coefficients(self.member.model)[..., self.member.output].ravel()

    @property
    def _affordable_flops_per_term(self) -> float:
        output_count = len(self.member.model.coefficients)
        return self.budget.max_kernel_flops / (output_count * len(self._term_coefficients))

    @property
    def max_prediction_count(self) -> float:
        count = self.budget.max_kernel_entries / len(self.member.model.inducing_points)
        return min(count, self.budget.max_predictions)

    def compute_main_effects(self, distribution: InputDistribution) -> list[Array]:
        effects = distribution.apply_cached(kernel_sums.compute_main_effects, self.member.model)
        return [effect[:, self.member.output] for effect in effects]

    def has_exact_interactions(self, distribution: InputDistribution) -> bool:
        """The closed form is quadratic in the coefficients, so large ones also lose precision."""
        coefficients = self._term_coefficients
        value_count = sum(distribution.value_counts)
        entry_flops = value_count + ELEMENTWISE_FLOPS * len(distribution.marginals)
        flops_per_term = max(len(coefficients) * entry_flops, value_count**2)
        rounding_variance = np.finfo(float).eps * (coefficients @ coefficients)
        is_affordable = flops_per_term <= self._affordable_flops_per_term
        return bool(is_affordable and rounding_variance <= MAX_ROUNDING_VARIANCE)

    def tabulate_product_sums(self, distribution: InputDistribution) -> list[ProductSum]:
        factors = distribution.apply_cached(kernel_sums.tabulate_factors, self.member.model)
        return [ProductSum(self._term_coefficients, factors, distribution.weights)]

    def evaluate_swaps(self, sample: PairedSample) -> SwapValues:
        values = sample.apply_cached(kernel_sums.evaluate_swaps, self.member.model)
        return values.map_values(self._select_output)

    def count_affordable_rows(self, query: GridQuery) -> float:
        return self._affordable_flops_per_term / (GRID_COST_FACTOR * query.cell_count)

    def evaluate_grid(self, query: GridQuery) -> Array:
        return self._select_output(query.apply_cached(kernel_sums.evaluate_grid, self.member.model))

    def average_grid(self, query: GridQuery) -> Array:
        return self._select_output(query.apply_cached(kernel_sums.average_grid, self.member.model))

    def compute_curve_moments(
        self, input_index: int, values: Array, background: BackgroundData
    ) -> tuple[Array, Array]:
        """The mean is not computed, since that of a correction is not compared with the others."""
        variance = kernel_variance.compute_curve_variance(self.member.model, input_index, values)
        return np.zeros(len(values)), variance

    def compute_shapley_values(
        self, query: ShapleyQuery, draw_count: int, rng: np.random.RandomState
    ) -> Attribution:
        model = self.member.model
        estimate = query.apply_cached(kernel_sums.compute_shapley_values, model)
        return Attribution(
            values=estimate.values[..., self.member.output].T,
            posterior_variance=query.apply_cached(kernel_variance.compute_shapley_variance, model),
            sampling_variance=estimate.sampling_variance[..., self.member.output].T,
        )

    def _select_output(self, values: Array) -> Array:
        """Return the member's f, from the model's ``values`` (..., outputs)."""
        return self.member.offset + values[..., self.member.output]
