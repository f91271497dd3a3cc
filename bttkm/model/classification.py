"""A fitted model of class labels. Every ``inputs`` is an encoded table (rows, D)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import log_expit, log_softmax, logsumexp, softmax, stdtr

from bttkm.features.points import Points
from bttkm.inference.likelihoods import compute_moderation
from bttkm.model.background import BackgroundData
from bttkm.model.ensemble import Ensemble, Moments
from bttkm.model.forecast import Forecast
from bttkm.model.imputation import evaluate_imputations
from bttkm.model.noise import StudentNoise
from bttkm.model.ranges import FeatureRanges
from bttkm.typing import Array


class ClassLink(Protocol):
    """Maps the moments of f, of shape (outputs, rows), to log-odds."""

    @property
    def calibrated(self) -> bool:
        """True if f was calibrated out of fold, so that its posterior variance is not needed."""

    @property
    def logit_scale(self) -> float:
        """The slope of the log-odds in f, at f = 0."""

    def compute_log_odds(self, mean: Array, variance: Array) -> Array: ...


@dataclass(frozen=True)
class Logistic:
    """The log-odds are ``intercept + logit_scale · (f − intercept)``; Var[f] moderates f."""

    intercept: Array
    logit_scale: float = 1.0
    calibrated: bool = False

    def compute_log_odds(self, mean: Array, variance: Array) -> Array:
        moderated = mean * compute_moderation(variance)
        return self.intercept + self.logit_scale * (moderated - self.intercept)


@dataclass(frozen=True)
class Probit:
    """For regression on ±1: P(+1) is the probability that the output's Student-t is positive."""

    noises: list[StudentNoise]

    calibrated = False

    @property
    def logit_scale(self) -> float:
        mean_variance = np.mean([noise.constant for noise in self.noises])
        return float(np.sqrt(8.0 / np.pi / mean_variance))

    def compute_log_odds(self, mean: Array, variance: Array) -> Array:
        noise_variances = np.array([[noise.constant] for noise in self.noises])
        dof = np.array([[noise.dof] for noise in self.noises])
        t_statistic = mean / np.sqrt((noise_variances + variance) * (1.0 - 2.0 / dof))
        tail = np.maximum(stdtr(dof, -np.abs(t_statistic)), 1e-300)
        return np.sign(t_statistic) * (np.log1p(-tail) - np.log(tail))


@dataclass(frozen=True)
class ClassificationModel:
    """One latent function for two classes, and otherwise one for each class.

    ``oof_predictions`` (rows, classes) has probabilities from members that did not see each row.
    After the training range of the time, ``forecast`` takes the place of ``functions``. The
    log-odds do not shrink outside the range of ``monotonic_inputs``, which would not be monotone.
    """

    functions: list[Ensemble]
    classes: np.ndarray
    link: ClassLink
    ranges: FeatureRanges
    oof_predictions: Array | None = None
    background: BackgroundData | None = None
    forecast: Forecast | None = None
    monotonic_inputs: tuple[int, ...] = ()

    scale_name = "log-odds"
    trend = None

    @cached_property
    def input_variances(self) -> Array:
        """The variance of f that each input causes, of shape (outputs, D)."""
        input_count = self.ranges.limits.shape[1]
        return np.array([f.compute_input_variances(input_count) for f in self.functions])

    @property
    def latent_scale(self) -> float:
        """The slope of the log-odds in f."""
        return self.link.logit_scale

    def compute_response(self, latent: Array) -> Array:
        """Return the log-odds for each value of f in ``latent``, up to a constant."""
        return self.latent_scale * latent

    def predict_log_odds(self, inputs: Array) -> Array:
        """Return the log-odds of each output, of shape (outputs, rows)."""
        exempt_inputs = [
            *self.monotonic_inputs,
            *([self.forecast.time_index] if self.forecast else []),
        ]
        clipped = self.ranges.clip_inputs(inputs, exempt_inputs)
        extra_variance = np.array(
            [
                self.ranges.compute_extra_variance(clipped, variances, 1.0)
                for variances in self.input_variances
            ]
        )
        if self.link.calibrated:
            mean = self._predict_latent(inputs)
            variance = extra_variance
        else:
            moments = self._predict_moments(inputs)
            mean = moments.mean
            variance = extra_variance + moments.variance + moments.between_member_variance
        log_odds = self.link.compute_log_odds(mean, variance)
        imputation_table = self.ranges.imputation_table
        if imputed := evaluate_imputations(self.predict_log_odds, inputs, imputation_table):
            log_odds[:, imputed.row_indices] = _average_log_odds(imputed.values)
        return log_odds

    def predict_on_link_scale(self, inputs: Array) -> Array:
        return self.predict_log_odds(inputs)

    def sample_functions(self, inputs: Array, count: int, rng: np.random.RandomState) -> Array:
        """Return posterior draws of f, of shape (outputs, count, rows)."""
        points = Points(inputs)
        return np.array([f.sample_functions(points, count, rng) for f in self.functions])

    def compute_error_variances(self, inputs: Array) -> Array:
        """Return (2, outputs, rows): the variance of log-odds estimated from one row, and Var[f].

        The first is the inverse of the mean Fisher information, plus the second.
        """
        moments = self._predict_moments(inputs)
        probabilities = compute_class_probabilities(
            self.predict_log_odds(inputs), len(self.classes)
        )
        probabilities = probabilities.T[-len(self.functions) :]
        information = (probabilities * (1.0 - probabilities)).mean(axis=1, keepdims=True) + 1e-12
        variance = self.latent_scale**2 * (moments.variance + moments.between_member_variance)
        return np.array([1.0 / information + variance, variance])

    def _predict_latent(self, inputs: Array) -> Array:
        points = Points(inputs)
        latent = np.array([function.predict_mean(points) for function in self.functions])
        if self.forecast and (is_future := self.forecast.find_future_rows(inputs)).any():
            latent[:, is_future] = self.forecast.predict_latent(inputs[is_future])
        return latent

    def _predict_moments(self, inputs: Array) -> Moments:
        points = Points(inputs)
        moments = np.array([function.predict_moments(points) for function in self.functions])
        return Moments(*moments.swapaxes(0, 1))


def _average_log_odds(samples: Array) -> Array:
    """Return the log-odds (outputs, rows) of the mean probabilities over the last axis."""
    if len(samples) == 1:
        return logsumexp(log_expit(samples), axis=-1) - logsumexp(log_expit(-samples), axis=-1)
    return logsumexp(log_softmax(samples, axis=0), axis=-1) - np.log(samples.shape[-1])


def compute_class_probabilities(log_odds: Array, class_count: int) -> Array:
    """Return the probabilities (rows, classes), the softmax of ``log_odds`` (outputs, rows)."""
    if class_count == 2:
        log_odds = np.concatenate([np.zeros_like(log_odds), log_odds])
    return softmax(log_odds, axis=0).T
