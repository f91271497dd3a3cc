"""A fitted core whose weights are independent, with one standard deviation per feature."""

from dataclasses import dataclass

import numpy as np

from bttkm.inference.cores.base import Transfer
from bttkm.inference.cores.slices import SliceCore
from bttkm.typing import Array


@dataclass(frozen=True)
class IsotropicCore:
    """A `FittedCore` with ``W[..., m] ~ N(mean[..., m], std[m]² I)``."""

    mean: Array
    std: Array

    def compute_transfer(self, products: Array) -> Transfer:
        covariances = self.std[:, None, None] ** 2 * np.eye(self.mean[..., 0].size)
        return SliceCore(self.mean, covariances).compute_transfer(products)

    def sample_weights(self, count: int, rng: np.random.RandomState) -> Array:
        return self.mean + self.std * rng.standard_normal((count, *self.mean.shape))

    def compute_feature_covariance(self, environment: Array) -> Array:
        return (environment @ environment) * self.std**2

    def compute_covariance(self) -> Array:
        return np.diag(np.broadcast_to(self.std**2, self.mean.shape).ravel())
