"""Small fitted models of every type. Run this file to write them as the frozen test files.

The files in `tests/model_files/` represent those that users have saved, and every later release
must open them. Add a directory when a version of the format is released; never rewrite one.
"""

import json
import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import table_files
from sklearn.exceptions import ConvergenceWarning

import bttkm
from bttkm.cli import main
from bttkm.estimators import tkrr
from bttkm.storage.model_file import VERSION

MODEL_DIRECTORY = Path(__file__).parent / "model_files"
SMALL_SETTINGS = {"R_max": 2, "M_max": 3, "max_iter": 2, "random_state": 0}
SMALL_ENSEMBLE_SETTINGS = SMALL_SETTINGS | {"n_members": 2, "n_jobs": 1}
SMALL_ARGUMENTS = ["--R-max=2", "--M-max=3", "--max-iter=2", "--members=2", "--jobs=1"]
READING_COLUMNS = ["reading_1", "reading_2", "reading_3", "reading_4"]
ESTIMATOR_NAMES = [
    "BTTKMRegressor",
    "BTTKMClassifier",
    "BTNRegressor",
    "BTNClassifier",
    "AutoBTTKMRegressor",
    "AutoBTTKMClassifier",
    "TKRRRegressor",
    "TKRRClassifier",
    "BayesianALS",
]


def make_houses(row_count, seed):
    """Return a table of a number with missing values, a category and a date, and its target."""
    X = table_files.make_houses(row_count, seed)
    X.loc[::7, "area"] = np.nan
    return X, X.pop("price")


def add_columns(X, seed):
    """Return the houses ``X`` with a day number, an exposure and four correlated readings."""
    rng = np.random.default_rng(seed)
    readings = rng.normal(size=(len(X), 1)) + 0.05 * rng.normal(size=(len(X), 4))
    return X.assign(
        day=(X["sold"] - np.datetime64("2023-01-01")).dt.days,
        years=rng.uniform(0.1, 2.0, len(X)),
        **dict(zip(READING_COLUMNS, readings.T, strict=True)),
    )


def make_query_rows():
    """Return the rows on which each model's predictions are recorded."""
    return add_columns(make_houses(8, 1)[0], 1)


def compute_cosine_basis(x, M):
    return np.cos(np.outer(x, np.arange(M)))


def load_model(path):
    return bttkm.load(path, basis=compute_cosine_basis if path.stem == "own_basis" else None)


def make_estimator(name, **settings):
    estimator_class = getattr(tkrr if name.startswith("TKRR") else bttkm, name)
    parameter_names = estimator_class().get_params()
    defaults = {k: v for k, v in SMALL_ENSEMBLE_SETTINGS.items() if k in parameter_names}
    return estimator_class(**defaults | settings)


def fit_estimator(name, **settings):
    """Fit the estimator of class ``name`` to 40 houses, or to a random tensor."""
    if name == "BayesianALS":
        return bttkm.BayesianALS(2).fit(np.random.default_rng(0).normal(size=(3, 4, 3)))
    X, y = make_houses(40, 0)
    if name.endswith("Classifier"):
        y = np.array(["=1+1", "low", "mid"], object)[np.digitize(y, [3e5, 5e5])]
    return make_estimator(name, **settings).fit(X, y)


def fit_heteroscedastic_ensemble():
    X, y = make_houses(240, 0)
    y += 500 * X["area"].fillna(0) * np.random.default_rng(0).normal(size=len(y))
    return make_estimator("AutoBTTKMRegressor", n_members=4).fit(X, y)


def fit_many_levels():
    X, y = make_houses(240, 0)
    X.loc[120:, "town"] = [f"village {i % 57}" if i % 20 else None for i in range(120)]
    return make_estimator("BTNRegressor").fit(X, y)


def fit_exact_member():
    """The target has some noise, so that the variance is more than rounding error."""
    X = make_houses(240, 0)[0][["area", "town"]].dropna()[:60]
    y = (X["area"] / 50) ** 2 * (X["town"].factorize()[0] - 1)
    y += 0.05 * np.random.default_rng(0).normal(size=60)
    return make_estimator("AutoBTTKMRegressor", M_max=5).fit(X, y)


def fit_random_effects():
    X, y = make_houses(240, 0)
    X["area"] = 50.0 + np.arange(240) % 40
    y += 1e6 * np.random.default_rng(0).normal(size=40)[np.arange(240) % 40]
    return make_estimator("AutoBTTKMRegressor").fit(X, y)


def fit_principal_components():
    X = add_columns(make_houses(120, 0)[0], 0)[READING_COLUMNS]
    y = np.sin(20 * (X["reading_1"] - X["reading_2"])) + np.cos(
        20 * (X["reading_3"] - X["reading_4"])
    )
    return make_estimator("AutoBTTKMRegressor", member_types=["kernel"]).fit(X, y)


def fit_panel_forecast():
    """Each town has a weekly pattern over 70 numbered days, so most query rows are forecasts."""
    X = pd.DataFrame({"day": np.arange(210) // 3, "town": ["Delft", "Den Haag", "Zürich"] * 70})
    y = np.sin(2 * np.pi * X["day"] / 7) + np.random.default_rng(0).normal(0, 0.1, 210).cumsum()
    return make_estimator("AutoBTTKMRegressor", time_column="day").fit(X, y)


def fit_claims_with_exposure():
    X = add_columns(make_houses(120, 0)[0], 0)[["area", "town", "years"]]
    y = np.random.default_rng(0).poisson(X["years"] * X["area"].fillna(100) / 100)
    return make_estimator("AutoBTTKMRegressor", exposure_column="years").fit(X, y)


def fit_monotone_interaction():
    X = make_houses(120, 0)[0][["area", "town"]].dropna()
    y = (X["area"] - 120) * (X["town"] == "Delft") + np.random.default_rng(0).normal(size=len(X))
    return make_estimator("AutoBTTKMRegressor", n_members=5, monotonic_cst={"area": 1}).fit(X, y)


def fit_two_targets():
    X, y = make_houses(40, 0)
    return make_estimator("BTTKMRegressor", basis="fourier").fit(X, np.column_stack([y, y**0.5]))


def fit_completion():
    tensor = np.random.default_rng(0).normal(size=(3, 4, 3))
    tensor[0, :2, 1] = np.nan
    return bttkm.BayesianALS(2, n_draws=10).fit(tensor)


def fit_sampled(name):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return fit_estimator(name, inference="gibbs", n_chains=2, n_draws=8)


def fit_two_tensors():
    second_tensor = np.random.default_rng(1).normal(size=(3, 4, 3))
    return fit_estimator("BayesianALS").partial_fit(second_tensor)


def fit_at_command_line():
    X, y = make_houses(240, 0)
    table = X.assign(area=X["area"].map("{} m2".format, "ignore"), price=y)[:40]
    with tempfile.TemporaryDirectory() as directory:
        table_path = f"{directory}/houses.csv"
        model_path = f"{directory}/model.npz"
        table.to_csv(table_path, sep=";", date_format="%d/%m/%Y", index=False)
        main(["fit", table_path, "--target", "price", "-o", model_path, *SMALL_ARGUMENTS])
        return bttkm.load(model_path)


# By file name: models with the records that the plain estimators lack.
VARIANTS = {
    "many_members": fit_heteroscedastic_ensemble,
    "many_levels": fit_many_levels,
    "own_basis": lambda: fit_estimator("BTTKMRegressor", basis=compute_cosine_basis),
    "thesis": lambda: fit_estimator(
        "BTTKMRegressor", basis="power", prior="zero", noise="held", ard="plain"
    ),
    "gaussian_likelihood": lambda: fit_estimator(
        "BTTKMClassifier", likelihood="gaussian", basis="power"
    ),
    "two_tensors": fit_two_tensors,
    "command_line": fit_at_command_line,
    "exact": fit_exact_member,
    "single_values": fit_random_effects,
    "principal_components": fit_principal_components,
    "panel_forecast": fit_panel_forecast,
    "exposure": fit_claims_with_exposure,
    "monotone": fit_monotone_interaction,
    "two_targets": fit_two_targets,
    "completion": fit_completion,
    "gibbs_regressor": lambda: fit_sampled("BTTKMRegressor"),
    "gibbs_classifier": lambda: fit_sampled("BTNClassifier"),
}
SAVED_WITH_TRAINING_DATA = {"many_members", "AutoBTTKMClassifier", "completion"}
MODEL_NAMES = [*ESTIMATOR_NAMES, *VARIANTS]


@cache
def get_model(name):
    """Return the fitted model of one of `MODEL_NAMES`. Tests share it, and must not modify it."""
    return VARIANTS[name]() if name in VARIANTS else fit_estimator(name)


def collect_predictions(model, X=None):
    """Return every number that ``model`` predicts for ``X``, as one flat array."""
    if isinstance(model, bttkm.BayesianALS):
        return np.ravel(model.predict(return_std=True))
    X = make_query_rows() if X is None else X
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X).ravel()
    if hasattr(model, "classes_"):
        return np.searchsorted(model.classes_, model.predict(X))
    if not hasattr(model, "predict_dist"):
        return model.predict(X)
    return np.ravel([*model.predict(X, return_std=True), *model.predict_dist(X).interval(0.9)])


def write_model_files():
    directory = MODEL_DIRECTORY / f"version_{VERSION}"
    directory.mkdir(parents=True, exist_ok=True)
    rows = make_query_rows()
    rows.to_csv(directory / "rows.csv", index=False)
    expected = {}
    for name in MODEL_NAMES:
        model = get_model(name)
        include_training_data = name in SAVED_WITH_TRAINING_DATA
        model.save(directory / f"{name}.npz", include_training_data=include_training_data)
        expected[name] = collect_predictions(model, rows).tolist()
    (directory / "answers.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write_model_files()
