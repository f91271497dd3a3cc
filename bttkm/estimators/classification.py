"""The predictions of a classifier."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from bttkm.estimators.explaining import Explaining
from bttkm.model.classification import ClassificationModel, compute_class_probabilities
from bttkm.typing import Array


class Classifier(ClassifierMixin, Explaining):
    """The base class of the classifiers that predict probabilities."""

    _has_labels = True
    model_: ClassificationModel

    @property
    def classes_(self) -> np.ndarray:
        """The sorted labels."""
        return self.model_.classes

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class in each row.

        Parameters
        ----------
        X : array or data frame with N rows
            A frame's columns are found by name.

        Returns
        -------
        ndarray of shape (N, classes)
            The columns are in the order of ``classes_``.
        """
        inputs = self._encode_inputs(X)
        log_odds = self._map_blocks(self.model_.predict_log_odds, inputs)
        return compute_class_probabilities(log_odds, len(self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row.

        Parameters
        ----------
        X : array or data frame with N rows

        Returns
        -------
        ndarray of shape (N,)
        """
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def sample_functions(self, X: Any, n_samples: int = 1, random_state: Any = None) -> Array:
        """Return posterior draws of the latent function.

        Parameters
        ----------
        X : array or data frame with N rows
        n_samples : int
        random_state : int or numpy.random.RandomState, optional
            One seed gives the same functions at any rows.

        Returns
        -------
        ndarray of shape (n_samples, N)
            With more than two classes, a last axis has one for each.
        """
        return self._sample_functions(X, n_samples, random_state)
