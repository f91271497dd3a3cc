"""LightGBM, behind the interface that the benchmarks score."""

from dataclasses import dataclass
from typing import Self

import lightgbm
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..runner.config import check_counts
from .encoding import to_numbers_and_text


@dataclass(repr=False, eq=False)
class _LightGBM(BaseEstimator):
    """LightGBM at its defaults, on one thread and given the categories."""

    n_estimators: int = 100
    random_state: int | None = None

    def _fit_booster(self, booster_class: type, X: pd.DataFrame, y: pd.Series) -> Self:
        check_counts(self, "n_estimators")
        self.booster_ = booster_class(n_jobs=1, verbose=-1, **self.get_params())
        self.booster_.fit(_encode_inputs(X), np.asarray(y))
        return self


class LightGBMRegressor(_LightGBM):
    """LightGBM with the squared error."""

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        return self._fit_booster(lightgbm.LGBMRegressor, X, y)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.booster_.predict(_encode_inputs(X))


class LightGBMClassifier(_LightGBM):
    """LightGBM with the log loss."""

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        self.classes_ = np.unique(np.asarray(y))
        return self._fit_booster(lightgbm.LGBMClassifier, X, y)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.booster_.predict_proba(_encode_inputs(X))


def _encode_inputs(X: pd.DataFrame) -> pd.DataFrame:
    inputs = to_numbers_and_text(X)
    return inputs.astype(dict.fromkeys(inputs.select_dtypes(exclude="number"), "category"))
