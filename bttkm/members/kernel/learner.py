"""The kernel member as a candidate of an ensemble."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from bttkm.inference.kernel.sensitivity import compute_relevance, estimate_interactions
from bttkm.inference.kernel.solver import KernelFit
from bttkm.members.base import FoldPrediction, Learner, MemberFit, MemberSettings, SelectionState
from bttkm.members.kernel.model import KernelMember
from bttkm.members.kernel.problem import KernelProblem
from bttkm.members.kernel.projection import ProjectedKernelMember, Projection
from bttkm.members.task import Fold
from bttkm.tuning import (
    CLEAR_IMPROVEMENT,
    COARSE_INDUCING_FACTOR,
    FINE_INDUCING_FACTOR,
    MIN_IMPROVEMENT,
    WIDE_INDUCING_FACTOR,
)
from bttkm.typing import Array

MAX_DIRECT_ROWS = 400  # on so few rows, the fine solve is as cheap as the hyperparameters
MIN_WIDE_CELLS = 24  # inputs × outputs
MAX_COMPARED_ROWS = 2000  # up to here, the fine solve is cheap enough to repeat for each family


def propose_kernel(state: SelectionState) -> Iterator[Learner]:
    """Yield a coarse kernel member, and then its variants.

    Correlated inputs get a second member with their principal components. If the kernel helps, the
    last accepted member is replaced by one with refined hyperparameters and more inducing points.
    """
    task = state.task
    row_count = len(task.dataset)
    is_small = row_count <= MAX_DIRECT_ROWS
    factor = FINE_INDUCING_FACTOR if is_small else COARSE_INDUCING_FACTOR
    best = KernelLearner(state, KernelProblem(task, state.baseline), factor)
    yield best
    is_category = np.equal(task.dataset.column_types, "category")
    if projection := Projection.fit(task.get_unrestricted_inputs(), is_category):
        projected = KernelLearner(state, KernelProblem(task, state.baseline, projection), factor)
        projected.min_improvement = CLEAR_IMPROVEMENT
        yield projected
        if state.is_accepted(projected):
            best = projected
    # Few inducing points cannot reveal what the levels of a large category have in common.
    has_large_category = len(best.problem.covariance.embedding.equality_inputs) > 0
    if not is_small and (state.improvement_over_additive > MIN_IMPROVEMENT or has_large_category):
        # The rest of a fit takes time in proportion to inputs × outputs, but this solve does not.
        is_wide = task.dataset.input_count * task.family.output_count >= MIN_WIDE_CELLS
        is_local = state.improvement_over_additive > CLEAR_IMPROVEMENT
        factor = WIDE_INDUCING_FACTOR if is_wide and is_local else FINE_INDUCING_FACTOR
        fine = KernelLearner(state, best.problem.refine_covariance(), factor)
        fine.supersedes = best
        fine.min_improvement = 0.0
        fine.compares_families = row_count <= MAX_COMPARED_ROWS
        yield fine


class KernelLearner(Learner):
    """One solve of ``problem``, whose out-of-fold predictions have a closed form.

    Its components are the fit to the working response; with many classes, the same with the logits
    of rare classes amplified; and, if the stack has the additive model, that model plus the fit to
    its residuals. Their weighted sum is one member.
    """

    compares_families = True

    def __init__(
        self, state: SelectionState, problem: KernelProblem, inducing_factor: float
    ) -> None:
        super().__init__(state.task)
        self._baseline = state.baseline
        self._corrects_baseline = state.has_additive_member
        self.problem = problem
        self._inducing_factor = inducing_factor

    @property
    def baseline_fractions(self) -> Array:
        fractions = np.zeros(len(self._component_matrices))
        # Under monotonic constraints, the residual fit may have to correct another member instead.
        if self._corrects_baseline and not self.task.dataset.roles.monotonic_signs:
            fractions[-1] = 1.0
        return fractions

    @property
    def optimism(self) -> float:
        """The hyperparameters saw every row, which gains about ``√(their number)`` nats."""
        return float(np.sqrt(len(self.problem.covariance.block_weights)))

    @property
    def settings(self) -> MemberSettings:
        """The member is a CP network with one term for each inducing point."""
        return MemberSettings(rank=len(self._fit.model.inducing_points))

    @property
    def byte_count(self) -> float:
        return self._fit.model.inducing_points.nbytes + self._fit.model.coefficients.nbytes / 2

    def predict_folds(self, folds: Sequence[Fold]) -> list[FoldPrediction]:
        intercept = self.task.family.intercept
        predictions = []
        for fold in folds:
            rows = fold.validation[self.problem.rows]
            components = intercept + self._component_matrices @ self._fit.oof_mean[:, rows]
            baseline = self._baseline.fold_latents[fold.number][:, fold.validation] - intercept
            components += np.multiply.outer(self.baseline_fractions, baseline)
            predictions.append(FoldPrediction(components, self._fit.oof_variance[rows]))
        return predictions

    def fit_members(self, component_weights: Array, max_fit_count: int) -> list[MemberFit]:
        matrix = np.tensordot(component_weights, self._component_matrices, 1)
        model = self._fit.model.combine_outputs(matrix)
        relevance = compute_relevance(model)
        relevance /= relevance.sum() or 1.0
        oof_mean = self._fit.oof_mean[:, self.task.validation_mask[self.problem.rows]]
        output_variances = np.var(matrix @ oof_mean, axis=1)
        members = {
            output: KernelMember(model, output, float(offset), output_variances[output] * relevance)
            for output, (offset,) in enumerate(self.task.family.intercept)
        }
        if projection := self.problem.projection:
            return [
                MemberFit(
                    {
                        output: ProjectedKernelMember(projection, member)
                        for output, member in members.items()
                    }
                )
            ]
        return [MemberFit(members)]

    def estimate_interactions(self) -> Array:
        model = self._fit.model.combine_outputs(self._component_matrices[0])
        interactions = estimate_interactions(model, np.random.default_rng(self.task.seed))
        input_count = self.task.dataset.input_count
        return interactions[:input_count, :input_count]

    @cached_property
    def _fit(self) -> KernelFit:
        return self.problem.solve_targets(self._inducing_factor)

    @cached_property
    def _component_matrices(self) -> Array:
        """(components, outputs, 2 outputs): each component as a map of the solved targets."""
        output_count = self.task.family.output_count
        response_matrix = np.eye(output_count, 2 * output_count)
        matrices = [response_matrix]
        if output_count > 1:
            frequencies = np.mean(self.task.dataset.targets > 0, axis=1)
            scales = self.problem.class_scales
            matrices.append((scales / (frequencies @ scales))[:, np.newaxis] * response_matrix)
        if self._corrects_baseline:
            matrices.append(np.eye(output_count, 2 * output_count, output_count))
        return np.array(matrices)
