"""The part of a prediction that a model's forecast adds after the training range of its time."""

from dataclasses import dataclass

import numpy as np

from bttkm.features.points import Points
from bttkm.members.base import Member
from bttkm.model.classification import ClassificationModel
from bttkm.model.regression import RegressionModel
from bttkm.typing import Array


@dataclass(frozen=True)
class ForecastCorrection(Member):
    """The forecast of one ``output``, less the function and the time trend that it replaces.

    It is 0 up to the last training time. Its variance is the one that the horizon adds.
    """

    model: RegressionModel | ClassificationModel
    output: int

    def predict_moments(self, points: Points) -> tuple[Array, Array]:
        forecast = self.model.forecast
        assert forecast
        mean = np.zeros(len(points))
        is_future = forecast.find_future_rows(points.table)
        if is_future.any():
            future = points.table[is_future]
            replaced = self.model.functions[self.output].predict_mean(Points(future))
            if trend := self.model.trend:
                is_time = trend.input_indices == forecast.time_index
                replaced += trend.compute_contributions(future)[:, is_time].sum(axis=1)
            mean[is_future] = forecast.predict_latent(future)[self.output] - replaced
        return mean, forecast.compute_extra_variance(points.table)[self.output]
