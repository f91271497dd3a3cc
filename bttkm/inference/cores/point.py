"""A fitted core whose weights are known exactly, such as one posterior draw."""

from dataclasses import dataclass

import numpy as np

from bttkm.inference.cores.base import Transfer
from bttkm.inference.cores.full import FullCore
from bttkm.inference.rows.packing import pack_blocks
from bttkm.typing import Array


@dataclass(frozen=True)
class PointCore:
    """A `FittedCore` with the weights ``mean`` (*ranks, M) and zero covariance."""

    mean: Array

    def compute_transfer(self, products: Array) -> Transfer:
        if products.size:
            return FullCore.from_variance(self.mean, 0.0).compute_transfer(products)
        # `Indicators` have no pair products, and take one second moment for each level.
        ranks = self.mean.shape[:-1]
        mean = np.ascontiguousarray(self.mean.reshape(-1, self.mean.shape[-1]).T)
        return Transfer(ranks, mean, pack_blocks(mean[:, :, None] * mean[:, None, :], ranks))

    def sample_weights(self, count: int, rng: np.random.RandomState) -> Array:
        return np.broadcast_to(self.mean, (count, *self.mean.shape))

    def compute_feature_covariance(self, environment: Array) -> Array:
        return np.zeros(self.mean.shape[-1])

    def compute_covariance(self) -> Array:
        return np.zeros((self.mean.size, self.mean.size))
