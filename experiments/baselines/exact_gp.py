"""The exact Gaussian process baselines, from scikit-learn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special, stats
from sklearn.base import BaseEstimator
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.preprocessing import LabelBinarizer

from bttkm.errors import InputError

from ..runner.config import check_counts
from .encoding import make_numeric_encoder
from .gp_tuning import tune_squared_exponential

GP_MAX_ROWS = 10_000  # the kernel matrix and its factor then take about 2.5 GB
GP_MAX_GRADIENT = 2e7  # entries of the kernel's gradient, rows² × length scales, while tuning


@dataclass(repr=False, eq=False)
class _GP(BaseEstimator):
    """scikit-learn's exact GP.

    The marginal likelihood is maximised on at most ``tuning_rows`` random training rows, since
    each of its steps is cubic in them. The solve with the resulting kernel uses all the rows.
    ``fast_gradient`` finds the same squared-exponential kernel with `tune_squared_exponential`.
    """

    kernel: str = "squared_exponential"
    tuning_rows: int = 1500
    fast_gradient: bool = True
    random_state: int | None = None

    def _fit_gp(self, X: pd.DataFrame, targets: np.ndarray) -> Self:
        check_counts(self, "tuning_rows")
        if len(X) > GP_MAX_ROWS:
            raise InputError(
                f"model: the exact GP takes at most {GP_MAX_ROWS:,} training rows, not {len(X):,}"
            )
        self.encoder_ = make_numeric_encoder()
        inputs = self.encoder_.fit_transform(X)
        correlation = self._make_kernel(inputs.shape[1])
        row_count = min(self.tuning_rows, int(np.sqrt(GP_MAX_GRADIENT / correlation.n_dims)))
        row_indices = np.random.default_rng(self.random_state).permutation(len(X))[:row_count]
        initial_kernel = kernels.ConstantKernel() * correlation + kernels.WhiteKernel(0.1)
        kernel = self._tune_kernel(initial_kernel, inputs[row_indices], targets[row_indices])
        self.gp_ = GaussianProcessRegressor(kernel, normalize_y=True, optimizer=None)
        self.gp_.fit(inputs, targets)
        return self

    def _tune_kernel(
        self, kernel: kernels.Kernel, inputs: np.ndarray, targets: np.ndarray
    ) -> kernels.Kernel:
        if self.kernel == "squared_exponential" and self.fast_gradient:
            return tune_squared_exponential(kernel, inputs, targets)
        return GaussianProcessRegressor(kernel, normalize_y=True).fit(inputs, targets).kernel_

    def _make_kernel(self, input_count: int) -> kernels.Kernel:
        scale = np.sqrt(input_count)  # the order of the distance between two standardised rows
        if self.kernel == "squared_exponential":
            return kernels.RBF(scale)
        if self.kernel == "matern_ard":
            return kernels.Matern(np.full(input_count, scale), nu=2.5)
        raise InputError(
            f"model.kernel must be squared_exponential or matern_ard, not {self.kernel}"
        )

    def _predict_moments(self, X: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return the predictive mean and standard deviation, noise included."""
        return self.gp_.predict(self.encoder_.transform(X), return_std=True)


class GPRegressor(_GP):
    """The exact GP on a numeric target."""

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        return self._fit_gp(X, np.asarray(y, float))

    def predict_dist(self, X: pd.DataFrame) -> Any:
        return stats.norm(*self._predict_moments(X))


class GPClassifier(_GP):
    """Regression on ±1, scored by P(predictive > 0), as the thesis classifies."""

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        self.classes_, class_indices = np.unique(np.asarray(y), return_inverse=True)
        signs = LabelBinarizer(neg_label=-1).fit_transform(class_indices)
        return self._fit_gp(X, signs.astype(float))

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        margin = np.divide(*self._predict_moments(X))
        if margin.ndim == 1:
            margin = np.column_stack([-margin, margin])
        return special.softmax(special.log_ndtr(margin), axis=1)
