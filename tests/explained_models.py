"""A table with interactions, and fitted models of it with every member type."""

import warnings
from copy import copy
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from small_models import REGRESSORS, make_classifier, make_estimator, make_regressor

from bttkm.members.base import Member
from bttkm.model.ensemble import Ensemble

LEVELS = {
    "a": [-1.3, -0.2, 0.4, 0.9],  # the first is outside the training range
    "b": [-0.7, 0.1, 0.8],
    "c": [-0.9, 0.0, 0.5],
    "town": ["Delft", "Ede", "Gouda"],
    "day": list(pd.to_datetime(["2024-01-06", "2024-02-05", "2024-03-13"])),
}


def make_table(row_count=200):
    rng = np.random.RandomState(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (row_count, 3)), columns=["a", "b", "c"])
    X["town"] = rng.choice(LEVELS["town"], row_count)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.randint(0, 90, row_count), "D")
    y = X["a"] * (1 + X["c"] + (X["town"] == "Ede")) + X["b"] * (X["day"].dt.day_of_week > 4)
    y += X["a"] * X["b"] * X["c"] + 0.05 * rng.standard_normal(row_count)
    X.loc[::9, "b"] = np.nan
    return X, y.to_numpy()


X, y = make_table()


@dataclass(frozen=True)
class ToyMember(Member):
    """A member with only `predict_moments`, which has a three-way interaction."""

    def predict_moments(self, points):
        a, b, c = np.nan_to_num(points.table[:, :3].T)
        return np.sin(2 * a + c) + a * b * c, 0.01 + 0.01 * a**2


def replace_members(model, members):
    """Return a copy of the regressor ``model`` whose function is a weighted sum of ``members``."""
    function = Ensemble(members, np.linspace(0.1, 0.3, len(members)), 0.2)
    model = copy(model)
    model.model_ = replace(model.model_, function=function)
    return model


def collect_members(*names):
    return [member for name in names for member in get_model(name).model_.function.members]


@cache
def get_model(name):
    """Return a fitted model. "mixed" has every built-in closed form, and "toy" adds `ToyMember`."""
    match name:
        case "additive" | "kernel":
            return make_regressor(name).fit(X, y)
        case "log":
            model = make_regressor("additive", "kernel").fit(X, np.exp(y + X["c"]))
            assert model.model_.scale_name == "log"
            return model
        case "gibbs":
            parameters = {"inference": "gibbs", "n_chains": 2, "n_draws": 20}
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                return make_estimator("BTTKMRegressor", **parameters).fit(X, y)
        case "reordered":
            order = ["town", "b", "day", "a", "c"]
            return make_estimator("BTTKMRegressor", R_max=3, input_order=order).fit(X, y)
        case "mixed":
            members = collect_members("additive", "kernel", "reordered", *REGRESSORS[:2])
            return replace_members(get_model("additive"), members)
        case "toy":
            return replace_members(get_model("additive"), [*collect_members("mixed"), ToyMember()])
        case "three_classes":
            return make_classifier("additive", "kernel").fit(X, np.digitize(y, [-0.4, 0.4]))
    return make_estimator(name, R_max=3).fit(X, y)
