"""Link functions: from the latent function f to the mean of a numeric target."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import logsumexp

from bttkm.features.warp import compute_mean_and_std
from bttkm.typing import Array

LINEAR_TAIL_FACTOR = 1.5  # times the largest training target
MIN_LOG_MEAN = -100.0


class Link(ABC):
    """An increasing map from f to E[y]. ``scale`` is the target's order of magnitude."""

    scale_name: ClassVar[str] = "target"  # the scale on which explanations are additive
    scale: float

    @abstractmethod
    def scale_targets(self, targets: Array) -> Array:
        """Return ``targets`` in the units of order 1 in which members are fitted."""

    @abstractmethod
    def compute_mean(self, latent: Array) -> Array:
        """Return E[y] in the target's units, for each value of f in ``latent``."""

    @abstractmethod
    def compute_slope(self, latent: Array) -> Array | float:
        """Return dE[y]/df for each value of f in ``latent``."""

    @property
    def latent_scale(self) -> float:
        """The factor from a difference in f to a difference on the scale ``scale_name``."""
        return self.scale

    def transform_mean(self, mean: Array) -> Array:
        """Return a predicted ``mean`` on the scale ``scale_name``."""
        return mean

    def average_latent(self, samples: Array) -> Array:
        """Return the f whose mean is the average mean over the last axis of ``samples``."""
        return samples.mean(axis=-1)


@dataclass(frozen=True)
class IdentityLink(Link):
    """``E[y] = centre + scale · f``."""

    centre: float
    scale: float

    @classmethod
    def fit(cls, targets: Array, weights: Array) -> Self:
        """Standardise by the weighted mean and std. A constant gets a scale of rounding size."""
        centre, std = compute_mean_and_std(targets, weights)
        return cls(centre, std or 1e-12 * (abs(centre) or 1.0))

    def scale_targets(self, targets: Array) -> Array:
        return (targets - self.centre) / self.scale

    def compute_mean(self, latent: Array) -> Array:
        return self.centre + self.scale * latent

    def compute_slope(self, latent: Array) -> float:
        return self.scale


@dataclass(frozen=True)
class LogLink(Link):
    """``E[y] = scale · exp f`` up to ``f = linear_threshold``, and its tangent beyond."""

    scale: float
    linear_threshold: float

    scale_name = "log"

    @classmethod
    def fit(cls, targets: Array, weights: Array) -> Self:
        """Scale by the weighted mean, and start the linear tail above every target."""
        scale = compute_mean_and_std(targets, weights)[0]
        threshold = np.log(LINEAR_TAIL_FACTOR * targets.max() / scale)
        return cls(scale, float(np.ceil(2.0 * threshold) / 2.0))  # rounded, to hide the maximum

    def scale_targets(self, targets: Array) -> Array:
        return targets / self.scale

    def compute_mean(self, latent: Array) -> Array:
        excess = np.maximum(latent - self.linear_threshold, 0.0)
        return self.compute_slope(latent) * (1.0 + excess)

    def compute_slope(self, latent: Array) -> Array:
        return self.scale * np.exp(np.clip(latent, MIN_LOG_MEAN, self.linear_threshold))

    @property
    def latent_scale(self) -> float:
        return 1.0

    def transform_mean(self, mean: Array) -> Array:
        return np.log(mean)

    def average_latent(self, samples: Array) -> Array:
        return logsumexp(samples, axis=-1) - np.log(samples.shape[-1])
