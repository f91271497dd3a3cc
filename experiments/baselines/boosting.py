"""CatBoost and NGBoost, which run in the peer environment, behind the interface that is scored."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator

from ..runner.config import check_counts
from ..runner.holdout import QUANTILE_LEVELS
from .encoding import make_numeric_encoder, to_numbers_and_text
from .peers.adapter import PeerModel, find_peer_environment


@dataclass(repr=False, eq=False)
class _PeerEstimator(BaseEstimator):
    """An estimator that wraps a `PeerModel`. A missing environment is reported on construction."""

    def __post_init__(self) -> None:
        self.environment = find_peer_environment()

    def _fit_peer(
        self, class_path: str, parameters: dict[str, Any], X: pd.DataFrame, y: np.ndarray
    ) -> Self:
        self.peer_ = PeerModel(self.environment, class_path, parameters).fit(X, y)
        self.fit_time_ = self.peer_.fit_time_
        return self


@dataclass(repr=False, eq=False)
class _CatBoost(_PeerEstimator):
    """CatBoost at its defaults, given the categories, and with no files written."""

    iterations: int | None = None
    one_hot_max_size: int | None = None
    thread_count: int = 1
    random_state: int | None = None

    def _fit_booster(self, class_name: str, X: pd.DataFrame, y: np.ndarray, **options: Any) -> Self:
        check_counts(self, "iterations", "one_hot_max_size")
        inputs = to_numbers_and_text(X)
        parameters = self.get_params() | options
        parameters["cat_features"] = list(inputs.select_dtypes(exclude="number"))
        parameters["allow_writing_files"] = False
        parameters["verbose"] = False
        return self._fit_peer(f"catboost:{class_name}", parameters, inputs, y)

    def _call_booster(self, method: str, X: pd.DataFrame) -> np.ndarray:
        inputs = to_numbers_and_text(X)
        return self.peer_.call_method(method, inputs, thread_count=self.thread_count)


class CatBoostRegressor(_CatBoost):
    """CatBoost with the squared error."""

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        return self._fit_booster("CatBoostRegressor", X, np.asarray(y, float))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self._call_booster("predict", X)


class CatBoostQuantiles(_CatBoost):
    """One CatBoost model for all of `QUANTILE_LEVELS`. Its point prediction is the median."""

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        loss = "MultiQuantile:alpha=" + ",".join(map(str, QUANTILE_LEVELS))
        return self._fit_booster("CatBoostRegressor", X, np.asarray(y, float), loss_function=loss)

    def predict_quantiles(self, X: pd.DataFrame) -> np.ndarray:
        """Return the quantiles, with shape (rows, levels)."""
        return self._call_booster("predict", X)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.predict_quantiles(X)[:, QUANTILE_LEVELS.index(0.5)]


class CatBoostClassifier(_CatBoost):
    """CatBoost with the log loss."""

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        self.classes_, class_indices = np.unique(np.asarray(y), return_inverse=True)
        return self._fit_booster("CatBoostClassifier", X, class_indices)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self._call_booster("predict_proba", X)


@dataclass(repr=False, eq=False)
class NGBoostRegressor(_PeerEstimator):
    """NGBoost's Gaussian model, which stops after ``patience`` iterations without improvement."""

    iterations: int = 2000
    patience: int = 50
    random_state: int | None = None

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        check_counts(self, "iterations", "patience")
        self.encoder_ = make_numeric_encoder()
        inputs = pd.DataFrame(self.encoder_.fit_transform(X))
        parameters = {
            "n_estimators": self.iterations,
            "early_stopping_rounds": self.patience,
            "random_state": self.random_state,
        }
        class_path = "early_stopped_ngboost:EarlyStoppedNGBoost"  # beside the worker's script
        return self._fit_peer(class_path, parameters, inputs, np.asarray(y, float))

    def predict_dist(self, X: pd.DataFrame) -> Any:
        inputs = pd.DataFrame(self.encoder_.transform(X))
        mean, std = self.peer_.call_method("predict_moments", inputs)
        return stats.norm(mean, std)
