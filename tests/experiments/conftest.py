import sys
import textwrap

import numpy as np
import pandas as pd
import pytest

# A stand-in for CatBoost in the peer process: a regression tree on one-hot columns.
STUB_CATBOOST = """
import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor


class CatBoostRegressor:
    tree_class = DecisionTreeRegressor

    def __init__(self, cat_features, loss_function=None, **parameters):
        self.cat_features = cat_features
        self.loss_function = loss_function

    def encode(self, X):
        return pd.get_dummies(X, columns=self.cat_features)

    def fit(self, X, y):
        self.tree = self.tree_class(min_samples_leaf=5, random_state=0).fit(self.encode(X), y)

    def predict(self, X, thread_count):
        mean = self.tree.predict(self.encode(X))
        return mean[:, None] + np.linspace(-0.2, 0.2, 5) if self.loss_function else mean


class CatBoostClassifier(CatBoostRegressor):
    tree_class = DecisionTreeClassifier

    def predict_proba(self, X, thread_count):
        return self.tree.predict_proba(self.encode(X))
"""


@pytest.fixture
def add_module(tmp_path_factory, monkeypatch):
    """A function that makes a module importable in this process and in its children."""
    directory = tmp_path_factory.mktemp("modules")
    monkeypatch.syspath_prepend(directory)
    monkeypatch.setenv("PYTHONPATH", str(directory), prepend=":")
    names = []

    def write_module(name, source):
        (directory / f"{name}.py").write_text(textwrap.dedent(source))
        names.append(name)

    yield write_module
    for name in names:
        sys.modules.pop(name, None)


@pytest.fixture
def peer_environment(add_module, monkeypatch):
    """Use this interpreter as the peer environment, with a stub of CatBoost."""
    add_module("catboost", STUB_CATBOOST)
    monkeypatch.setenv("BTTKM_PEER_PYTHON", sys.executable)


@pytest.fixture
def houses():
    """A table with a category, a date, a boolean and missing values, and the target ``price``."""
    rng = np.random.default_rng(0)
    row_count = 200
    days = pd.to_timedelta(rng.integers(0, 900, row_count), "D")
    frame = pd.DataFrame(
        {
            "area": rng.uniform(0, 1, row_count).round(3),
            "town": rng.choice(["Delft", "Gouda", "Leiden"], row_count),
            "sold": pd.Timestamp("2020-01-01") + days,
            "garden": rng.random(row_count) < 0.5,
            "age": np.where(rng.random(row_count) < 0.1, np.nan, rng.integers(0, 80, row_count)),
        }
    )
    frame["price"] = frame["area"] + np.where(frame["town"] == "Delft", 3, 0)
    frame["price"] += rng.normal(0, 0.05, row_count)
    return frame
