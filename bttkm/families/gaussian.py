"""Squared error with the identity link."""

from typing import Self

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.families.base import NOISE_PRIOR, RegressionFamily
from bttkm.families.links import IdentityLink
from bttkm.inference.likelihoods import GaussianLikelihood
from bttkm.typing import Array


class GaussianFamily(RegressionFamily):
    """The standardised target is ``f + noise``, and the deviance is ``(f − target)²``."""

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        link = IdentityLink.fit(dataset.targets, dataset.weights)
        return cls(np.zeros((1, 1)), GaussianLikelihood(NOISE_PRIOR, 1.0), link)

    def compute_deviances(self, targets: Array, latent: Array) -> Array:
        return (latent[0] - targets[0]) ** 2

    def compute_gradient(self, targets: Array, latent: Array) -> Array:
        return 2.0 * (latent - targets)
