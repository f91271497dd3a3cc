"""A candidate of an ensemble, with its out-of-fold predictions."""

import numpy as np

from bttkm.inference.gaussian import NumericalError
from bttkm.members.base import Learner


class Candidate:
    """A ``learner`` of ``member_type``, cross-validated on the first ``fold_count`` folds.

    ``components`` (components, outputs, rows) and ``variance`` (outputs, rows) hold E[f] and Var[f]
    at the validation rows of those folds.
    """

    def __init__(self, member_type: str, learner: Learner) -> None:
        task = learner.task
        self.member_type = member_type
        self.learner = learner
        self.variance = np.zeros((task.family.output_count, len(task.dataset)))
        self.components = np.zeros((len(learner.baseline_fractions), *self.variance.shape))
        self.fold_count = 0
        self.has_failed = False

    def predict_folds(self, fold_count: int) -> None:
        """Extend the predictions to the first ``fold_count`` folds, unless a fit diverges."""
        folds = self.learner.task.folds[self.fold_count : fold_count]
        if not folds:
            return
        self.fold_count += len(folds)
        try:
            predictions = self.learner.predict_folds(folds)
        except NumericalError:
            self.has_failed = True
            return
        for fold, prediction in zip(folds, predictions, strict=True):
            self.components[..., fold.validation] = prediction.mean
            self.variance[:, fold.validation] = prediction.variance
