"""Log loss for class labels: logistic for two classes, and a softmax for more."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_softmax

from bttkm.data.dataset import Dataset
from bttkm.errors import InputError
from bttkm.families.base import Family
from bttkm.inference.likelihoods import NewtonBernoulliLikelihood
from bttkm.typing import Array

MAX_CLASSES = 100  # each class has a latent function


def encode_class_signs(labels: np.ndarray) -> tuple[np.ndarray, Array]:
    """Return the sorted classes, and targets (outputs, rows) that are +1 in the output's class.

    The other targets are −1. Two classes have one output, for the second class.
    """
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"The target has {len(classes):,} classes; the limit is {MAX_CLASSES}.")
    output_codes = np.array([1]) if len(classes) == 2 else np.arange(len(classes))
    return classes, np.where(codes == output_codes[:, np.newaxis], 1.0, -1.0)


@dataclass(frozen=True)
class CategoricalFamily(Family):
    """f holds the logits of ``classes``, and the deviance is ``−2 ln P(label)``."""

    classes: np.ndarray

    has_dispersion = False

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        return cls.from_signs(*encode_class_signs(dataset.targets), dataset.weights)

    @classmethod
    def from_signs(cls, classes: np.ndarray, signs: Array, weights: Array) -> Self:
        """Build the family from the result of `encode_class_signs` and the row ``weights``."""
        positive_weights = (signs > 0) @ weights + 0.5
        is_binary = len(signs) == 1
        reference_weights = (signs < 0) @ weights + 0.5 if is_binary else weights.sum()
        intercept = np.log(positive_weights / reference_weights)
        return cls(intercept[:, np.newaxis], NewtonBernoulliLikelihood(), classes)

    def encode_dataset(self, dataset: Dataset) -> Dataset:
        return replace(dataset, targets=encode_class_signs(dataset.targets)[1])

    def compute_deviances(self, targets: Array, latent: Array) -> Array:
        log_probabilities, is_label = _compute_log_probabilities(targets, latent)
        return -2.0 * (log_probabilities * is_label).sum(axis=0)

    def compute_gradient(self, targets: Array, latent: Array) -> Array:
        log_probabilities, is_label = _compute_log_probabilities(targets, latent)
        return 2.0 * (np.exp(log_probabilities) - is_label)[-len(targets) :]

    def compute_curvature(self, latent: Array) -> Array:
        """Return 1/4, the upper bound of ``p (1 − p)``."""
        return np.full(latent.shape[1], 0.25)

    def get_linearization_point(self, latent: Array) -> Array:
        """Return the intercept, so that the working response is the centred class indicator."""
        return np.broadcast_to(self.intercept, latent.shape)

    def compute_output_offset(self, latent: Array, output: int) -> Array | float:
        """Return ``−ln Σ exp f`` over the other outputs, which makes ``output`` logistic."""
        if len(latent) == 1:
            return 0.0
        other_logits = np.delete(latent, output, axis=0)
        max_logit = other_logits.max(axis=0)
        return -max_logit - np.log(np.exp(other_logits - max_logit).sum(axis=0))


def _compute_log_probabilities(targets: Array, latent: Array) -> tuple[Array, np.ndarray]:
    """Return ln P of every class and the mask of each row's class, both (classes, rows)."""
    is_label = targets > 0
    if len(latent) == 1:
        latent = np.vstack([np.zeros_like(latent), latent])
        is_label = np.vstack([~is_label, is_label])
    return log_softmax(latent, axis=0), is_label
