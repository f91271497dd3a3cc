"""The additive model as a candidate of an ensemble, and as the baseline of the others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bttkm.members.additive.fit import AdditiveFit
from bttkm.members.additive.model import AdditiveModel
from bttkm.members.additive.terms import AdditiveTerms, build_additive_terms
from bttkm.members.base import FoldPrediction, Learner, MemberFit, MemberSettings, SelectionState
from bttkm.members.task import Fold
from bttkm.tuning import ADDITIVE_ITERATIONS, CURVE_BASIS_COUNT
from bttkm.typing import Array

FULL_BIN_COUNT = 4096  # for the final fit to a table that was subsampled


def propose_additive(state: SelectionState) -> Iterator[Learner]:
    """Yield the additive model, which every selection has already fitted as its baseline."""
    assert isinstance(state.baseline, Learner)
    yield state.baseline


class AdditiveLearner(Learner):
    """Fits once to every row of the task, and refits without each fold from that solution."""

    @cached_property
    def _sample_fit(self) -> AdditiveFit:
        """The fit to ``task.dataset``."""
        task = self.task
        terms = build_additive_terms(task.variables, task.limits.basis_count)
        if task.family.has_log_link:
            terms = terms.drop_skewed_linear_terms()
        signs = dict(task.dataset.roles.monotonic_signs)
        terms = terms.add_monotone_terms(task.restricted_variables, signs)
        fit = AdditiveFit.fit(terms, task.family, task.dataset)
        return fit.iterate_until_converged(task.dataset)

    @cached_property
    def _full_fit(self) -> AdditiveFit:
        if not self.task.is_subsampled:
            return self._sample_fit
        terms, design = self._sample_fit.terms
        extended = self.task.extend_terms(terms, FULL_BIN_COUNT)
        full_design = replace(design, columns=[term.column for term in extended])
        full_terms = AdditiveTerms(extended, full_design)
        return self._sample_fit.extend_to_rows(full_terms, self.task.full_dataset)

    @cached_property
    def _fold_results(self) -> list[tuple[Array, Array]]:
        """For each fold, f at every row and Var[f] at its validation rows."""
        results = []
        for fold in self.task.folds:
            refit = self._sample_fit.run_iterations(self.task.dataset.exclude_rows(fold.excluded))
            results.append((refit.latent, refit.compute_variance(fold.validation)))
        return results

    @property
    def terms(self) -> AdditiveTerms:
        return self._sample_fit.terms

    @property
    def fold_latents(self) -> list[Array]:
        return [latent for latent, _ in self._fold_results]

    @property
    def latent(self) -> Array:
        return self._sample_fit.latent

    @cached_property
    def oof_latent(self) -> Array:
        latent = self.latent.copy()
        for fold, fold_latent in zip(self.task.folds, self.fold_latents, strict=True):
            latent[:, fold.validation] = fold_latent[:, fold.validation]
        return latent

    @property
    def full_latent(self) -> Array:
        return self._full_fit.latent

    @property
    def settings(self) -> MemberSettings:
        """An additive function is a tensor train of rank 2."""
        return MemberSettings(2, CURVE_BASIS_COUNT, 1.0, ADDITIVE_ITERATIONS)

    def predict_folds(self, folds: Sequence[Fold]) -> list[FoldPrediction]:
        predictions = []
        for fold in folds:
            latent, variance = self._fold_results[fold.number]
            predictions.append(FoldPrediction(latent[:, fold.validation], variance))
        return predictions

    def fit_members(self, component_weights: Array, max_fit_count: int) -> list[MemberFit]:
        return [MemberFit(dict(enumerate(self.members)))]

    def compute_residuals(self) -> Array:
        """Return the weighted gradient of the deviance (outputs, rows), in sample."""
        dataset = self.task.dataset
        return dataset.weights * self.task.family.compute_gradient(dataset.targets, self.latent)

    def compute_input_variances(self) -> Array:
        input_count = self.task.dataset.input_count
        return np.sum([member.compute_input_variances(input_count) for member in self.members], 0)

    @cached_property
    def members(self) -> list[AdditiveModel]:
        """The final model of each output."""
        return self._full_fit.to_members(self.task.full_dataset.weights)
