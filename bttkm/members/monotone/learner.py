"""Fitting the interactions of the inputs that have a monotonic constraint.

The kernel and the tensor trains cannot guarantee monotonicity, so they do not see those inputs.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from bttkm.members.additive.learner import AdditiveLearner
from bttkm.members.additive.piecewise import choose_knots
from bttkm.members.base import FoldPrediction, Learner, MemberFit, SelectionState
from bttkm.members.monotone.model import MonotoneInteractionModel, Ramps, Weights, compute_features
from bttkm.members.monotone.training import average_weights, fit_weights
from bttkm.members.task import Fold
from bttkm.tuning import MIN_IMPROVEMENT
from bttkm.typing import Array

KNOT_COUNT = 21
MAX_LEVEL_COUNT = 32
MAX_FREE_INPUT_COUNT = 8
MAX_TRAINING_ROWS = 10_000  # of each fold


def propose_monotone_interactions(state: SelectionState) -> Iterator[Learner]:
    """Yield the candidate, if an input has a constraint."""
    assert isinstance(state.baseline, AdditiveLearner)
    if state.task.dataset.roles.monotonic_signs:
        yield MonotoneInteractionLearner(state.baseline)


class MonotoneInteractionLearner(Learner):
    """Fits one function for each fold, on top of ``baseline``. The member is their mean."""

    compares_families = True
    min_improvement = MIN_IMPROVEMENT

    def __init__(self, baseline: AdditiveLearner) -> None:
        super().__init__(baseline.task)
        self._baseline = baseline
        self._ramps = _select_ramps(baseline)
        self._fits: list[Weights] = []

    def predict_folds(self, folds: Sequence[Fold]) -> list[FoldPrediction]:
        fits = self.task.run_jobs([self._make_job(fold) for fold in folds])
        self._fits += fits
        return [
            prediction._replace(mean=fit.predict_latent(self._get_features(fold, fold.validation)))
            for fold, fit, prediction in zip(
                folds, fits, self._baseline.predict_folds(folds), strict=True
            )
        ]

    def fit_members(self, component_weights: Array, max_fit_count: int) -> list[MemberFit]:
        (baseline,) = self._baseline.members
        member = MonotoneInteractionModel(baseline, self._ramps, average_weights(self._fits))
        return [MemberFit({0: member})]

    def _make_job(self, fold: Fold) -> partial[Weights]:
        """Return the fit to a sample of the rows that ``fold`` does not exclude."""
        dataset = self.task.dataset
        rng = np.random.RandomState([self.task.seed, fold.number])
        rows = rng.permutation(np.flatnonzero(~fold.excluded))[:MAX_TRAINING_ROWS]
        input_signs = dict(dataset.roles.monotonic_signs)
        signs = [0, 1]
        for ramps in self._ramps:
            feature_count = ramps.compute_features(dataset.inputs[:1]).shape[1]
            signs += [input_signs.get(ramps.input_index, 0)] * feature_count
        features = self._get_features(fold, rows)
        return partial(
            fit_weights, self.task.family, dataset.select_rows(rows), features, np.array(signs), rng
        )

    def _get_features(self, fold: Fold, rows: np.ndarray) -> Array:
        baseline_latent = self._baseline.fold_latents[fold.number][0, rows]
        return compute_features(self._ramps, self.task.dataset.inputs[rows], baseline_latent)


def _select_ramps(baseline: AdditiveLearner) -> list[Ramps]:
    """Return the features of the constrained inputs, and of the others with the largest effects."""
    task = baseline.task
    variances = baseline.compute_input_variances()
    free_variables = [
        variable
        for variable in task.variables
        if len(variable.values) > 1
        and not variable.cycle
        and variable.variable_type != "values"
        and (variable.variable_type != "category" or len(variable.values) <= MAX_LEVEL_COUNT)
    ]
    free_variables.sort(key=lambda variable: -variances[variable.input_index])
    ramps = []
    for variable in (*task.restricted_variables, *free_variables[:MAX_FREE_INPUT_COUNT]):
        is_category = variable.variable_type == "category"
        knots = variable.values if is_category else choose_knots(variable, KNOT_COUNT)
        if len(knots) > 1:
            ramps.append(Ramps(variable.input_index, knots, is_category))
    return ramps
