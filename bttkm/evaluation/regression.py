"""The scores of a predictive distribution of numbers."""

import numpy as np
from scipy import stats

from bttkm.evaluation.base import Comparison, Evaluation
from bttkm.features.warp import compute_mean_and_std
from bttkm.scores import compute_fraction_below
from bttkm.text import format_number
from bttkm.typing import Array


class RegressionEvaluation(Evaluation):
    """The baseline is a normal distribution with the mean and standard deviation of its rows.

    With an exposure e, it predicts ``e · Σ w y / Σ w e``, with the sums over its rows.
    """

    error_name = "RMSE"

    @property
    def baseline_name(self) -> str:
        return "the mean" if self.targets.exposure is None else "the mean rate"

    @property
    def _baseline_moments(self) -> tuple[float, float]:
        return compute_mean_and_std(self.baseline_targets.y, self.baseline_targets.weights)

    def _predict_baseline(self) -> Array | float:
        mean, _ = self._baseline_moments
        rows = self.baseline_targets
        if rows.exposure is None:
            return mean
        return self.targets.exposure * (mean / np.average(rows.exposure, weights=rows.weights))

    def compute_row_losses(self) -> Comparison[Array]:
        y = self.targets.y
        return Comparison((y - self.predictions.mean()) ** 2, (y - self._predict_baseline()) ** 2)

    def compute_errors(self) -> Comparison[float]:
        return Comparison(*(self._average_rows(loss) ** 0.5 for loss in self.compute_row_losses()))

    def format_errors(self) -> Comparison[str]:
        return Comparison(*map(format_number, self.compute_errors()))

    def compute_log_losses(self) -> Comparison[float]:
        """The baseline's density is not comparable with that of a count or a positive target."""
        model_loss = -self._average_rows(self.predictions.logpdf(self.targets.y))
        mean, std = self._baseline_moments
        if not std or getattr(self.model, "target_kind_", "real") != "real":
            return Comparison(model_loss, np.nan)
        baseline_loss = -self._average_rows(stats.norm.logpdf(self.targets.y, mean, std))
        return Comparison(model_loss, baseline_loss)

    def compute_coverage(self, levels: Array) -> Array:
        """A point mass at an interval's end, such as a zero, counts by its part inside."""
        cdf_below = self.predictions.cdf(np.nextafter(self.targets.y, -np.inf))
        cdf = self.predictions.cdf(self.targets.y)

        def compute_fraction(probability: float) -> float:
            return compute_fraction_below(probability, cdf_below, cdf, self.targets.weights)

        upper_fractions = [compute_fraction(0.5 + level / 2) for level in levels]
        lower_fractions = [compute_fraction(0.5 - level / 2) for level in levels]
        return np.subtract(upper_fractions, lower_fractions)
