"""NGBoost with early stopping, for the peer environment."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from ngboost import NGBRegressor
from ngboost.learners import default_tree_learner
from sklearn.base import clone
from sklearn.model_selection import train_test_split

VALIDATION_FRACTION = 0.2


@dataclass
class EarlyStoppedNGBoost:
    """NGBoost's Gaussian model, truncated at its best iteration on a validation split."""

    n_estimators: int
    early_stopping_rounds: int
    random_state: int | None

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        """Boost on four fifths of the rows, and monitor the loss on the others."""
        X_train, X_validation, y_train, y_validation = train_test_split(
            X.to_numpy(), y, test_size=VALIDATION_FRACTION, random_state=self.random_state
        )
        self.booster_ = NGBRegressor(
            Base=clone(default_tree_learner).set_params(random_state=self.random_state),
            n_estimators=self.n_estimators,
            random_state=self.random_state,
            verbose=False,
        )
        self.booster_.fit(
            X_train,
            y_train,
            X_validation,
            y_validation,
            early_stopping_rounds=self.early_stopping_rounds,
        )
        return self

    def predict_moments(self, X: pd.DataFrame) -> np.ndarray:
        """Return the predictive means and standard deviations, with shape (2, rows)."""
        iteration_count = self.booster_.best_val_loss_itr + 1
        parameters = self.booster_.pred_dist(X.to_numpy(), iteration_count).params
        return np.array([parameters["loc"], parameters["scale"]])
