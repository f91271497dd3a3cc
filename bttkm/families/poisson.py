"""The quasi-Poisson likelihood with the log link, for counts and other non-negative targets."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy.special import xlogy

from bttkm.data.dataset import Dataset
from bttkm.families.base import NOISE_PRIOR, RegressionFamily
from bttkm.families.links import MIN_LOG_MEAN, LogLink
from bttkm.inference.likelihoods import MAX_LOG_MEAN, QuasiLikelihood
from bttkm.typing import Array

MIN_RELATIVE_CURVATURE = 0.1


class PoissonFamily(RegressionFamily):
    """The scaled target y has the mean ``μ = exp f``; the deviance is ``2 (y ln(y/μ) − y + μ)``.

    An exposure e is the offset ``ln e``. That equals fitting the rate ``y / e`` with the weight e,
    so the members model the rate and need not know of the offset.
    """

    has_log_link = True
    supports_exposure = True

    @classmethod
    def fit(cls, dataset: Dataset) -> Self:
        rates = _convert_to_rates(dataset)
        link = LogLink.fit(rates.targets, rates.weights)
        if dataset.roles.exposure_index is not None:  # a linear tail would break proportionality
            link = replace(link, linear_threshold=-MIN_LOG_MEAN)
        return cls.from_link(link, rates, 1.0)

    @classmethod
    def from_link(cls, link: LogLink, dataset: Dataset, variance_power: float) -> Self:
        """Build the family whose variance is proportional to ``μ ** variance_power``."""
        squared_errors = (link.scale_targets(dataset.targets) - 1.0) ** 2
        precision = 1.0 / (np.average(squared_errors, weights=dataset.weights) + 1e-10)
        likelihood = QuasiLikelihood(NOISE_PRIOR, float(precision), variance_power)
        return cls(np.zeros((1, 1)), likelihood, link)

    def encode_dataset(self, dataset: Dataset) -> Dataset:
        return super().encode_dataset(_convert_to_rates(dataset))

    def compute_deviances(self, targets: Array, latent: Array) -> Array:
        mean = _compute_mean(latent)
        return 2.0 * np.maximum(xlogy(targets, targets / mean) - targets + mean, 0.0)[0]

    def compute_gradient(self, targets: Array, latent: Array) -> Array:
        return 2.0 * (_compute_mean(latent) - targets)

    def compute_curvature(self, latent: Array) -> Array:
        """Return μ plus a floor, without which a row of tiny μ would get a huge Newton step."""
        mean = _compute_mean(latent[0])
        return mean + MIN_RELATIVE_CURVATURE * mean.mean()

    def compute_latent_targets(self, dataset: Dataset) -> tuple[Array, Array]:
        """Return ``ln y``, which is −inf for a zero. Near it the deviance is ``y (f − ln y)²``."""
        targets = dataset.targets[0]
        with np.errstate(divide="ignore"):
            return np.log(targets), dataset.weights * targets


def _convert_to_rates(dataset: Dataset) -> Dataset:
    """Divide the targets by the exposure, and multiply the weights by its relative size."""
    exposure = dataset.exposure
    weights = dataset.weights * exposure / np.average(exposure, weights=dataset.weights)
    return replace(dataset, targets=dataset.targets / exposure, weights=weights)


def _compute_mean(latent: Array) -> Array:
    return np.exp(np.clip(latent, -MAX_LOG_MEAN, MAX_LOG_MEAN))
