"""Iteratively reweighted least squares for the additive model, under any family."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.families.base import Family
from bttkm.inference.additive import AdditivePosterior
from bttkm.members.additive.model import AdditiveModel
from bttkm.members.additive.terms import AdditiveTerms
from bttkm.members.task import Fold
from bttkm.tuning import ADDITIVE_ITERATIONS, ADDITIVE_REFIT_ITERATIONS, LARGE_IMPROVEMENT
from bttkm.typing import Array

MAX_ITERATIONS = 40


@dataclass(frozen=True)
class AdditiveFit:
    """One posterior for each output, and ``latent`` (outputs, rows), which is f under them."""

    terms: AdditiveTerms
    family: Family
    posteriors: list[AdditivePosterior]
    latent: Array

    @classmethod
    def fit(
        cls,
        terms: AdditiveTerms,
        family: Family,
        dataset: Dataset,
        iteration_count: int = ADDITIVE_ITERATIONS,
    ) -> Self:
        """Run ``iteration_count`` iterations from zero weights, on an encoded ``dataset``."""
        posterior = AdditivePosterior.initialize(terms.design, family.likelihood)
        latent = family.intercept + posterior.fitted
        initial = cls(terms, family, [posterior] * family.output_count, latent)
        return initial.run_iterations(dataset, iteration_count)

    def run_iterations(
        self, dataset: Dataset, iteration_count: int = ADDITIVE_REFIT_ITERATIONS
    ) -> Self:
        """Continue on ``dataset``. Each iteration is one Newton step for each output in turn."""
        posteriors = list(self.posteriors)
        latent = self.latent.copy()
        for _ in range(iteration_count):
            for output, (intercept,) in enumerate(self.family.intercept):
                offset = intercept + self.family.compute_output_offset(latent, output)
                observations = self.family.make_observations(dataset, output, offset)
                posteriors[output] = posteriors[output].update(self.terms.design, observations)
                latent[output] = intercept + posteriors[output].fitted
        return replace(self, posteriors=posteriors, latent=latent)

    def iterate_until_converged(self, dataset: Dataset) -> Self:
        """Continue while an iteration removes over `LARGE_IMPROVEMENT` of the training loss."""
        fit = self
        for _ in range(MAX_ITERATIONS - ADDITIVE_ITERATIONS):
            previous_loss = self.family.compute_loss(dataset, fit.latent)
            fit = fit.run_iterations(dataset, 1)
            loss = self.family.compute_loss(dataset, fit.latent)
            if loss > (1.0 - LARGE_IMPROVEMENT) * previous_loss:
                break
        return fit

    def extend_to_rows(self, terms: AdditiveTerms, dataset: Dataset) -> Self:
        """Continue for two iterations on another ``dataset``, with ``terms`` evaluated on it."""
        posteriors = [
            replace(posterior, fitted=terms.design.multiply(posterior.weights))
            for posterior in self.posteriors
        ]
        latent = self.family.intercept + [posterior.fitted for posterior in posteriors]
        extended = replace(self, terms=terms, posteriors=posteriors, latent=latent)
        return extended.run_iterations(dataset, 2)

    def compute_variance(self, rows: np.ndarray) -> Array:
        """Return Var[f] at the training ``rows``, of shape (outputs, rows)."""
        design = self.terms.design
        return np.array(
            [posterior.compute_row_variance(design, rows) for posterior in self.posteriors]
        )

    def predict_out_of_fold(self, dataset: Dataset, folds: Sequence[Fold]) -> Array:
        """Return ``latent``, with each fold's validation rows predicted by a refit without them."""
        latent = self.latent.copy()
        for fold in folds:
            if dataset.weights[~fold.excluded].any():
                refit = self.run_iterations(dataset.exclude_rows(fold.excluded))
                latent[:, fold.validation] = refit.latent[:, fold.validation]
        return latent

    def to_members(self, row_weights: Array) -> list[AdditiveModel]:
        """Return the fitted model of each output."""
        terms, design = self.terms
        return [
            AdditiveModel.from_posterior(posterior, design, terms, float(intercept), row_weights)
            for posterior, (intercept,) in zip(self.posteriors, self.family.intercept, strict=True)
        ]
