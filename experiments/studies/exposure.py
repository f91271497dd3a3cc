"""``exposure_column`` on simulated claims, beside a Poisson GLM with the offset."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.pipeline import make_pipeline

from bttkm import AutoBTTKMRegressor
from bttkm.typing import Array

from ..baselines.encoding import make_linear_encoder
from ..reporting.trial_report import write_trial_report
from ..runner.config import Results, require_minimum
from ..runner.measure import measure_fit
from ..runner.trials import Trial, TrialSettings, compute_coverage, run_trials

SCORE_COLUMNS = ["loss"]
MODEL_LABELS = {"auto": "auto", "glm": "Poisson GLM"}
PORTFOLIOS = ("log_linear", "curved", "interaction", "overdispersed", "rare")
REGION_EFFECTS = dict(zip("abcdef", (0.0, 0.5, -0.3, 0.1, 0.2, -0.1), strict=True))
TEST_ROW_FACTOR = 4
SHORT_EXPOSURE = 0.25
CAPTION = (
    "Poisson deviance over that of auto, as a geometric mean. The GLM is the true model of "
    "log_linear. Coverage is that of 95 % intervals of the counts, of those with under three "
    "months of exposure, and of the 95 % bands of get_effect_table() around the true effects. The "
    "doubling error is the largest relative deviation from twice the mean, at twice the exposure."
)


@dataclass
class Settings(TrialSettings):
    """The keys of ``conf/experiment/exposure.yaml``."""

    rows: int = require_minimum(100)


def run_experiment(settings: Settings) -> Results:
    """Return a row for each portfolio, repeat and model."""
    trials = [
        Trial(
            {"role": role, "group": "claims", "dataset": name, "repeat": repeat, "model": model},
            {"model": model, "portfolio": name, "row_count": settings.rows, "seed": seed},
        )
        for role in settings.roles
        for name in settings.select_names(PORTFOLIOS)
        for repeat, seed in enumerate(settings.list_seeds(role))
        for model in MODEL_LABELS
    ]
    return Results(run_trials(score_claims, trials, settings))


def write_report(results: pd.DataFrame, settings: Settings, output_directory: Path) -> str:
    """Write the table by portfolio, and its summary."""
    return write_trial_report(results, MODEL_LABELS, CAPTION, output_directory)


def score_claims(model: str, portfolio: str, row_count: int, seed: int) -> dict[str, float]:
    """Fit ``model`` to ``row_count`` policies of ``portfolio``, and score it on new ones."""
    rng = np.random.default_rng([seed, *portfolio.encode()])
    X, y = simulate_claims(portfolio, row_count, rng)
    test_X, test_y = simulate_claims(portfolio, TEST_ROW_FACTOR * row_count, rng)
    if model == "glm":  # the rate, weighted by the exposure, has the likelihood of the offset
        glm = make_pipeline(
            make_linear_encoder(), PoissonRegressor(alpha=1e-8, solver="newton-cholesky")
        )
        glm.fit(X.drop(columns="years"), y / X["years"], poissonregressor__sample_weight=X["years"])
        mean = test_X["years"] * glm.predict(test_X.drop(columns="years"))
        return {"loss": mean_poisson_deviance(test_y, mean)}
    estimator = AutoBTTKMRegressor(exposure_column="years", n_jobs=1, random_state=seed)
    cpu_seconds = measure_fit(estimator, X, y).cpu_seconds
    mean = estimator.predict(test_X)
    doubled_mean = estimator.predict(test_X.assign(years=2.0 * test_X["years"]))
    is_short = (test_X["years"] < SHORT_EXPOSURE).to_numpy()
    short_distribution = estimator.predict_dist(test_X[is_short])
    return {
        "loss": mean_poisson_deviance(test_y, mean),
        "coverage95": compute_coverage(estimator.predict_dist(test_X), test_y),
        "short_coverage95": compute_coverage(short_distribution, test_y[is_short]),
        "band_coverage95": _compute_band_coverage(estimator, portfolio, X),
        "proportionality_error": np.abs(doubled_mean / (2.0 * mean) - 1.0).max(),
        "cpu_seconds": cpu_seconds,
    }


def simulate_claims(
    portfolio: str, row_count: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, Array]:
    """Return the inputs and the claim count of each policy. ``colour`` has no effect."""
    X = pd.DataFrame(
        {
            "age": rng.uniform(18, 80, row_count),
            "mileage": rng.standard_normal(row_count),
            "bonus": rng.integers(10, size=row_count),
            "region": rng.choice(list(REGION_EFFECTS), row_count),
            "colour": rng.choice(["red", "grey", "blue"], row_count),
            "years": np.minimum(rng.uniform(0.02, 1.4, row_count), 1.0),
        }
    )
    mean = X["years"] * np.exp(compute_log_rate(portfolio, X))
    if portfolio == "overdispersed":
        mean *= rng.gamma(2.0, 0.5, row_count)
    return X, rng.poisson(mean)


def compute_log_rate(portfolio: str, X: pd.DataFrame) -> Array:
    """Return the true log of the expected number of claims in a year."""
    log_rate = 0.3 * X["mileage"] - 0.08 * X["bonus"] + X["region"].map(REGION_EFFECTS)
    if portfolio == "log_linear":
        return np.array(log_rate - 0.015 * X["age"])
    log_rate += np.exp((18 - X["age"]) / 8) + 0.5 * np.exp((X["age"] - 80) / 8) - 0.8
    if portfolio == "interaction":
        log_rate += (
            0.4 * X["mileage"] * (X["region"] == "b") + 0.006 * (50 - X["age"]) * X["mileage"]
        )
    return np.array(log_rate - 1.5 if portfolio == "rare" else log_rate)


def _compute_band_coverage(estimator: Any, portfolio: str, X: pd.DataFrame) -> float:
    """Return the fraction of the effect table's bands that hold the true centred effect."""
    table = estimator.get_effect_table().query("input != 'years'")
    # Shuffled columns are independent, as those of a partial dependence are.
    rng = np.random.default_rng(0)
    shuffled = X.apply(lambda column: rng.permutation(column.to_numpy()))
    baseline = compute_log_rate(portfolio, shuffled).mean()
    effects = [
        compute_log_rate(portfolio, shuffled.assign(**{name: value})).mean() - baseline
        for name, value in zip(table["input"], table["value"], strict=True)
    ]
    return float(np.mean((table["lower"] <= effects) & (table["upper"] >= effects)))
