"""A tensor train that was rounded from the dual solution of a small table, with its variance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bttkm.features.points import Points
from bttkm.inference.dual import DualPosterior
from bttkm.members.network.model import FittedNetwork
from bttkm.typing import Array


def stack_features(features: list[Array]) -> Array:
    """Pad each input's features (rows, M_d) with zeros, and stack them to (D, rows, max M_d)."""
    feature_count = max(values.shape[1] for values in features)
    return np.array(
        [np.pad(values, ((0, 0), (0, feature_count - values.shape[1]))) for values in features]
    )


@dataclass(frozen=True)
class ExactTensorTrain(FittedNetwork):
    """A tensor train whose Var[f] is that of a Gaussian process, which no low rank could represent.

    The process has the kernel of `DualPosterior` with ``covariances`` (D, M, M), and is conditioned
    on ``inducing_points`` (N, inputs) with the variances ``noise`` (N,). The cores' variances have
    the same magnitude, and serve for credible bands and draws.
    """

    inducing_points: Array
    covariances: Array
    noise: Array

    interpolates = True

    def predict_moments(self, points: Points) -> tuple[Array, Array]:
        variance = self._posterior.compute_variance(self.compute_features(points))
        return self.predict_mean(points), variance

    def compute_features(self, points: Points) -> Array:
        """Return every core's features at ``points``, (D, rows, M)."""
        features = [
            points.multiply_features(core.input_index, core.basis, np.eye(len(core.feature_means)))
            for core in self.cores
        ]
        return stack_features(features)

    @cached_property
    def _posterior(self) -> DualPosterior:
        features = self.compute_features(Points(self.inducing_points))
        return DualPosterior(features, self.covariances, self.noise)
