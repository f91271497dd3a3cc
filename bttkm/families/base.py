"""The contract of a response type.

``latent`` is the latent function f, of shape (outputs, rows). A regression or a binary
classification has one output, and a multiclass problem has one for each class. Except in ``fit``
and ``encode_dataset``, a method's ``dataset`` is the result of ``encode_dataset``.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.families.links import Link
from bttkm.inference.gamma import Gamma
from bttkm.inference.likelihoods import Likelihood, Observations
from bttkm.typing import Array

NOISE_PRIOR = Gamma(1e-3, 1e-8)  # diffuse, for a target of order 1


@dataclass(frozen=True)
class Family(ABC):
    """The deviance and the likelihood of one response type.

    Attributes
    ----------
    intercept : ndarray of shape (outputs, 1)
        The constant f with the lowest deviance.
    likelihood : Likelihood
        Gives the engine its pseudo-data. It holds the initial noise precision, if there is one.
    """

    intercept: Array
    likelihood: Likelihood

    has_log_link: ClassVar[bool] = False
    supports_exposure: ClassVar[bool] = False
    has_dispersion: ClassVar[bool] = True  # False if the deviance is twice a log likelihood

    @classmethod
    @abstractmethod
    def fit(cls, dataset: Dataset) -> Self:
        """Estimate the link's parameters and the intercept from the raw targets of ``dataset``."""

    @abstractmethod
    def encode_dataset(self, dataset: Dataset) -> Dataset:
        """Return ``dataset`` with the targets (outputs, rows) that the likelihood reads."""

    @abstractmethod
    def compute_deviances(self, targets: Array, latent: Array) -> Array:
        """Return the unit deviance of each row, of shape (rows,)."""

    @abstractmethod
    def compute_gradient(self, targets: Array, latent: Array) -> Array:
        """Return the derivative of each row's deviance in f, of shape (outputs, rows)."""

    @property
    def output_count(self) -> int:
        return len(self.intercept)

    def compute_loss(self, dataset: Dataset, latent: Array) -> float:
        """Return the weighted mean deviance. It is never 0, so that it can be a denominator."""
        deviances = self.compute_deviances(dataset.targets, latent)
        return float(dataset.weights @ deviances / dataset.weights.sum()) + 1e-300

    def compute_output_offset(self, latent: Array, output: int) -> Array | float:
        """Return the offset that the other outputs add to f in the likelihood of ``output``."""
        return 0.0

    def make_observations(
        self, dataset: Dataset, output: int, offset: Array | float
    ) -> Observations:
        """Return the engine's view of one ``output``, for a member that models ``f − offset``."""
        return Observations(dataset.targets[output], dataset.weights, offset)

    def compute_curvature(self, latent: Array) -> Array:
        """Return a stable value (rows,) of half the deviance's second derivative in f."""
        return np.ones(latent.shape[1])

    def get_linearization_point(self, latent: Array) -> Array:
        """Return the f from which one Newton step gives the working response, given a fit."""
        return latent

    def compute_latent_targets(self, dataset: Dataset) -> tuple[Array, Array]:
        """Return the f that reproduces each target, (rows,), and the weight of an error in it."""
        return dataset.targets[0], dataset.weights


@dataclass(frozen=True)
class RegressionFamily(Family):
    """A family of a numeric target, whose mean is ``link.compute_mean(f)``."""

    link: Link

    def encode_dataset(self, dataset: Dataset) -> Dataset:
        return replace(dataset, targets=self.link.scale_targets(dataset.targets)[np.newaxis])
