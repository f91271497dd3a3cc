"""A fitted model of one numeric target. Every ``inputs`` is an encoded table (rows, D)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bttkm.families.links import Link
from bttkm.features.points import Points
from bttkm.model.background import BackgroundData
from bttkm.model.ensemble import Ensemble
from bttkm.model.forecast import Forecast
from bttkm.model.imputation import ImputedSamples, evaluate_imputations
from bttkm.model.noise import CalibratedNoise, Noise, OutOfFoldPredictions
from bttkm.model.ranges import FeatureRanges
from bttkm.model.trend import Trend
from bttkm.typing import Array

# A table counts as noise-free if its residual sum of squares is below this many target variances.
NOISE_FREE_ROWS = 30
MAX_DESIGN_POINTS = 100


@dataclass(frozen=True)
class RegressionModel:
    """``E[y] = link(function(x) + trend(x))``. Without ``noise`` it has no distribution.

    After the training range of the time, ``forecast`` takes the place of ``function``.
    """

    function: Ensemble
    link: Link
    ranges: FeatureRanges
    noise: Noise | None
    trend: Trend | None = None
    oof_predictions: OutOfFoldPredictions | None = None
    background: BackgroundData | None = None
    forecast: Forecast | None = None

    @property
    def functions(self) -> list[Ensemble]:
        return [self.function]

    @property
    def exposure_index(self) -> int | None:
        """The input to which the mean is proportional, if any."""
        return self.trend.exposure_index if self.trend else None

    @cached_property
    def input_variances(self) -> Array:
        """The variance of f that each input causes, of shape (1, D)."""
        return self.function.compute_input_variances(self.ranges.limits.shape[1])[np.newaxis]

    @property
    def scale_name(self) -> str:
        """The scale on which the prediction is linear in f: "target" or "log"."""
        return self.link.scale_name

    @property
    def latent_scale(self) -> float:
        """The slope of the prediction in f, on the scale ``scale_name``."""
        return self.link.latent_scale

    def compute_response(self, latent: Array) -> Array:
        """Return the predicted mean for each value of f in ``latent``."""
        mean = self.link.compute_mean(latent)
        return self.noise.clip_mean(mean) if self.noise else mean

    def predict_mean(self, inputs: Array) -> Array:
        """Return E[y] at each row."""
        latent = self._predict_latent(inputs)
        if imputed := self._evaluate_imputations(inputs):
            latent[imputed.row_indices] = self.link.average_latent(imputed.values)
        return self.compute_response(latent)

    def predict_on_link_scale(self, inputs: Array) -> Array:
        """Return the predicted mean on the scale ``scale_name``, of shape (1, rows)."""
        return self.link.transform_mean(self.predict_mean(inputs))[np.newaxis]

    def predict_parameters(self, inputs: Array) -> Array:
        """Return the parameters (P, rows) of `make_distribution`; the first is E[y].

        They are the noise model's. With a ``forecast``, one more is 1 at the future rows.
        """
        assert self.noise
        moments = self.noise.predict_latent_moments(self.function, Points(inputs))
        moments = moments._replace(mean=self._extend_latent(inputs, moments.mean))
        extra_variance = self._compute_extra_variance(inputs)
        if imputed := self._evaluate_imputations(inputs):
            moments.mean[imputed.row_indices] = self.link.average_latent(imputed.values)
        parameters = self.noise.compute_parameters(inputs, moments, extra_variance, self.link)
        if self.forecast and (is_future := self.forecast.find_future_rows(inputs)).any():
            parameters[:, is_future] = self.forecast.compute_parameters(
                inputs[is_future], moments.mean[is_future], extra_variance[is_future], self.link
            )
        if imputed:
            rows = imputed.row_indices
            mean_variance = self.compute_response(imputed.values).var(axis=-1)
            parameters[:, rows] = self.noise.add_mean_variance(parameters[:, rows], mean_variance)
        return np.vstack([parameters, is_future]) if self.forecast else parameters

    def make_distribution(self, parameters: Array) -> Any:
        """Return the frozen distribution of the result of `predict_parameters`."""
        assert self.noise
        if not self.forecast:
            return self.noise.make_distribution(parameters)
        assert isinstance(self.noise, CalibratedNoise) and self.forecast.noise
        return self.noise.make_spliced_distribution(
            parameters[:-1], self.forecast.noise.residual_quantiles, parameters[-1] > 0
        )

    def predict_mean_and_std(self, inputs: Array) -> tuple[Array, Array]:
        """Return the mean and the standard deviation of a new observation in each row."""
        assert self.noise
        parameters = self.predict_parameters(inputs)
        if self.forecast:
            return parameters[0], self.make_distribution(parameters).std()
        return parameters[0], self.noise.compute_std(parameters)

    def sample_functions(self, inputs: Array, count: int, rng: np.random.RandomState) -> Array:
        """Return (count, rows) posterior draws of the mean, in the target's units."""
        samples = self.function.sample_functions(Points(inputs), count, rng)
        if self.forecast:
            mean = self.function.predict_mean(Points(inputs))
            horizon_std = np.sqrt(self.forecast.compute_extra_variance(inputs)[0])
            samples += self._extend_latent(inputs, mean) - mean
            return self.compute_response(samples + horizon_std * rng.standard_normal((count, 1)))
        return self.compute_response(samples + self._compute_trend(inputs))

    def compute_error_variances(self, inputs: Array) -> Array:
        """Return (2, 1, rows): the variance of a new observation, and its part due to Var[f]."""
        if not self.noise:
            return np.full((2, 1, len(inputs)), np.nan)
        moments = self.function.predict_moments(Points(inputs))
        latent_variance = moments.variance + moments.between_member_variance
        latent_variance += self._compute_extra_variance(inputs)
        model_variance = latent_variance * self.link.compute_slope(moments.mean) ** 2
        total_variance = self.predict_mean_and_std(inputs)[1] ** 2
        return np.array([total_variance, np.minimum(model_variance, total_variance)])[:, None]

    def is_noise_free(self, inputs: Array, targets: Array) -> bool:
        """Return whether the training rows look like the design points of a simulator."""
        if any(member.interpolates for member in self.function.members):
            return True
        if self.noise is None or len(targets) > MAX_DESIGN_POINTS:
            return False
        residual_sum = np.sum(self.predict_mean_and_std(inputs)[1] ** 2)
        return bool(residual_sum < NOISE_FREE_ROWS * targets.var())

    def make_oof_distribution(self) -> Any:
        """Return the predictive distribution of ``oof_predictions``."""
        assert self.noise and self.oof_predictions
        return self.noise.make_oof_distribution(self.oof_predictions)

    def _predict_latent(self, inputs: Array) -> Array:
        return self._extend_latent(inputs, self.function.predict_mean(Points(inputs)))

    def _extend_latent(self, inputs: Array, latent: Array) -> Array:
        """Add the trend to ``latent``, the mean of ``function``, and substitute the forecasts."""
        extended = latent + self._compute_trend(inputs)
        if self.forecast and (is_future := self.forecast.find_future_rows(inputs)).any():
            future = inputs[is_future]
            trend = self._compute_trend(self.ranges.clip_inputs(future, [self.forecast.time_index]))
            extended[is_future] = self.forecast.predict_latent(future)[0] + trend
        return extended

    def _evaluate_imputations(self, inputs: Array) -> ImputedSamples | None:
        return evaluate_imputations(self._predict_latent, inputs, self.ranges.imputation_table)

    def _compute_extra_variance(self, inputs: Array) -> Array:
        assert self.noise
        input_variances = self.input_variances[0]
        horizon_variance: Array | float = 0.0
        if self.forecast:
            horizon_variance = self.forecast.compute_extra_variance(inputs)[0]
            is_future = self.forecast.find_future_rows(inputs)[:, np.newaxis]
            clipped = self.ranges.clip_inputs(inputs, [self.forecast.time_index])
            inputs = np.where(is_future, clipped, inputs)
        if self.exposure_index is not None:
            inputs = self.ranges.clip_inputs(inputs, [self.exposure_index])
        if self.trend:
            input_variances = self.trend.limit_input_variances(input_variances)
            if self.function.members[0].interpolates:  # its Var[f] is valid within the margins
                inputs = self.trend.remove_margins(inputs, self.ranges)
        variance = self.ranges.compute_extra_variance(inputs, input_variances, self.noise.constant)
        return variance + horizon_variance

    def _compute_trend(self, inputs: Array) -> Array | float:
        return self.trend.compute_contributions(inputs).sum(axis=1) if self.trend else 0.0
