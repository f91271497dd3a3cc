"""The scores of predicted class probabilities."""

import numpy as np
import pandas as pd

from bttkm.evaluation.base import Comparison, Evaluation
from bttkm.scores import MIN_PROBABILITY, compute_label_set_coverage
from bttkm.text import format_list
from bttkm.typing import Array


class ClassificationEvaluation(Evaluation):
    """The baseline predicts the class frequencies of its rows."""

    error_name = "error rate"

    @property
    def baseline_name(self) -> str:
        return format_list([self.model.classes_[self.class_frequencies.argmax()]])

    @property
    def class_indices(self) -> Array:
        """The index of each row's class in ``model.classes_``, or -1 for an unknown class."""
        return pd.Index(self.model.classes_).get_indexer(self.targets.y)

    @property
    def class_frequencies(self) -> Array:
        """The weighted fraction of the baseline's rows in each class."""
        totals = pd.Series(self.baseline_targets.weights).groupby(self.baseline_targets.y).sum()
        return totals.reindex(self.model.classes_, fill_value=0).to_numpy() / totals.sum()

    def compute_row_losses(self) -> Comparison[Array]:
        indices = self.class_indices
        model_probabilities = self.predictions[np.arange(len(indices)), indices]
        probabilities = np.array([model_probabilities, self.class_frequencies[indices]])
        probabilities[:, indices < 0] = 0
        return Comparison(*-np.log(np.maximum(probabilities, MIN_PROBABILITY)))

    def compute_errors(self) -> Comparison[float]:
        return Comparison(
            model=self._average_rows(self.class_indices != self.predictions.argmax(axis=1)),
            baseline=self._average_rows(self.class_indices != self.class_frequencies.argmax()),
        )

    def format_errors(self) -> Comparison[str]:
        return Comparison(*(f"{error:.1%}" for error in self.compute_errors()))

    def compute_log_losses(self) -> Comparison[float]:
        return Comparison(*map(self._average_rows, self.compute_row_losses()))

    def compute_coverage(self, levels: Array) -> Array:
        """The prediction set holds the most probable labels, up to a total of the level."""
        y = self.targets.y
        classes = self.model.classes_
        return compute_label_set_coverage(
            y, self.predictions, classes, levels, self.targets.weights
        )
