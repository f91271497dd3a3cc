"""The regression problem that a kernel member solves under a family, and its hyperparameters.

One factorisation fits two targets for each output: the family's working response, and the working
residuals of the additive model.
"""

from copy import copy
from typing import Self

import numpy as np

from bttkm.inference.kernel.covariance import Covariance
from bttkm.inference.kernel.hyperparameters import fit_covariance
from bttkm.inference.kernel.inducing_points import choose_inducing_count, select_inducing_points
from bttkm.inference.kernel.settings import DEFAULT_SETTINGS, KernelSettings
from bttkm.inference.kernel.solver import KernelFit, solve_kernel
from bttkm.members.kernel.projection import Projection
from bttkm.members.task import Baseline, Task, get_fold_numbers
from bttkm.tuning import CLASS_TEMPERING
from bttkm.typing import Array

MAX_TRAINING_ROWS = 32_000  # a larger table is subsampled, apart from its validation rows
MIN_CLASS_STD = 0.06  # limits the amplification of a rare class


class KernelProblem:
    """Fits the kernel's hyperparameters to ``task``; `solve_targets` then conditions on its rows.

    Attributes
    ----------
    rows : ndarray of bool
        The rows of ``task.dataset`` that are used.
    projection : Projection or None
        Appends principal components to the inputs.
    class_scales : ndarray of shape (outputs,)
        The inverse standard deviation of each class's indicator, or 1 for a single output.
    """

    def __init__(
        self, task: Task, baseline: Baseline, projection: Projection | None = None
    ) -> None:
        self._task = task
        self._baseline = baseline
        self.projection = projection
        self._rng = np.random.default_rng(task.seed)
        self.rows = task.validation_mask
        spare_count = max(MAX_TRAINING_ROWS - np.count_nonzero(self.rows), MAX_TRAINING_ROWS // 2)
        self.rows[self._rng.permutation(np.flatnonzero(~self.rows))[:spare_count]] = True
        self.class_scales = np.ones(1)
        if task.family.output_count > 1:
            indicator_stds = np.std(task.dataset.targets > 0, axis=1)
            self.class_scales = 1.0 / np.maximum(indicator_stds, MIN_CLASS_STD)

        self._dataset = task.dataset.select_rows(self.rows)
        self._inputs = task.get_unrestricted_inputs()[self.rows]
        self._is_category = np.equal(self._dataset.column_types, "category")
        input_variances = baseline.compute_input_variances()
        if projection:
            self._inputs = projection.append_components(self._inputs)
            padding = 0, projection.loadings.shape[1]
            self._is_category = np.pad(self._is_category, padding)
            input_variances = np.pad(input_variances, padding, "mean")
        self._oof_latent = baseline.oof_latent[:, self.rows]
        self._curvature = task.family.compute_curvature(self._oof_latent)
        self._weights = self._dataset.weights * self._curvature / self._curvature.mean()
        residuals = self._curvature * self._compute_residuals(self._oof_latent)
        self._errors = np.linalg.norm(residuals, axis=0)
        self._input_variances = input_variances
        self.covariance = self._fit_covariance(None, DEFAULT_SETTINGS)

    def refine_covariance(self) -> Self:
        """Return a copy whose hyperparameters have been optimised further, on larger batches."""
        refined = copy(self)
        refined.covariance = self._fit_covariance(self.covariance, DEFAULT_SETTINGS.to_refinement())
        return refined

    def solve_targets(self, inducing_factor: float) -> KernelFit:
        """Solve with about ``inducing_factor · √rows`` inducing points, densest at large errors.

        The outputs of the result are the working responses, followed by the working residuals.
        """
        task = self._task
        row_count, input_count = self._inputs.shape
        count = choose_inducing_count(
            row_count, input_count, task.family.output_count, inducing_factor
        )
        inducing_points = select_inducing_points(
            self.covariance,
            self._inputs,
            self._is_category,
            self._weights,
            self._errors,
            count,
            self._rng,
        )
        targets = []
        for latent in (*self._baseline.fold_latents, self._baseline.latent):
            latent = latent[:, self.rows]
            targets.append(
                np.vstack([self._compute_response(latent), self._compute_residuals(latent)])
            )
        fold_numbers = get_fold_numbers(task.folds)
        return solve_kernel(
            self.covariance,
            inducing_points,
            self._inputs,
            np.array(targets),
            self._weights,
            fold_numbers[self.rows],
            self._dataset.groups,
            [np.unique(fold_numbers[fold.excluded]) for fold in task.folds],
        )

    def _fit_covariance(self, initial: Covariance | None, settings: KernelSettings) -> Covariance:
        return fit_covariance(
            self._inputs,
            self._is_category,
            self.class_scales[:, np.newaxis] * self._compute_response(self._oof_latent),
            self._weights,
            self._rng,
            groups=self._dataset.groups,
            input_variances=self._input_variances,
            priorities=self._errors,
            tempering=1.0 if self._task.family.has_dispersion else CLASS_TEMPERING,
            initial=initial,
            settings=settings,
        )

    def _compute_residuals(self, latent: Array) -> Array:
        """Return the Newton step (outputs, rows) on each row's deviance, from ``latent``."""
        gradient = self._task.family.compute_gradient(self._dataset.targets, latent)
        return -0.5 * gradient / self._curvature

    def _compute_response(self, latent: Array) -> Array:
        """Return the working response for a fit at ``latent``, minus the family's intercept."""
        origin = self._task.family.get_linearization_point(latent)
        return origin + self._compute_residuals(origin) - self._task.family.intercept
