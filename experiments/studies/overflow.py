"""Section 3-2: numerical failures as D grows, for CP and a tensor train from the same start."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bttkm.estimators.single import BTTKMRegressor
from bttkm.features.design import BasisConfig, build_terms
from bttkm.features.variables import extract_variables
from bttkm.inference import start
from bttkm.inference.column import Column
from bttkm.inference.gamma import Gamma
from bttkm.inference.gaussian import NumericalError
from bttkm.inference.likelihoods import GaussianLikelihood, Observations
from bttkm.inference.networks import CP, TENSOR_TRAIN, Network
from bttkm.inference.posterior import Posterior
from bttkm.inference.priors import CentredPrior, ZeroMeanPrior
from bttkm.inference.rows.accumulators import make_boundary, propagate_accumulator
from bttkm.inference.rows.packing import get_triangle_layout
from bttkm.inference.rows.tiles import make_single_row_batches
from bttkm.inference.sweep import Inference, Schedule
from bttkm.typing import Array

from ..reporting.overflow_report import MODEL_LABELS, draw_failures, write_failure_table
from ..runner.config import (
    CommonSettings,
    Results,
    require_minimum,
    require_one_of,
    require_positive,
    require_value,
)
from ..runner.jobs import run_jobs
from .synthetic import make_power_columns

SCORE_COLUMNS = ["failed", "log10_magnitude"]
MAX_COLLAPSED_NORM = 1e-30
MAX_LOG10_DOUBLE = 308
KEY_COLUMNS = ["D", "model", "start_variance", "trial"]
COLUMNS = [*KEY_COLUMNS, "outcome", *SCORE_COLUMNS, "log10_lower", "log10_upper", "train_error"]


@dataclass
class TrialSettings:
    """The keys that a trial depends on."""

    n_train: int = require_minimum(2)
    R_max: int = require_minimum(1)
    M_max: int = require_minimum(1)
    max_iter: int = require_minimum(1)
    feature_offset: float = require_minimum(0)
    target_scale: float = require_positive()
    a0: float = require_positive()
    b0: float = require_positive()


@dataclass
class Settings(TrialSettings, CommonSettings):
    models: list[str] = require_one_of(*MODEL_LABELS)
    start_variance: Any = require_value(
        lambda value: type(value) in (int, float) and 0 <= value < np.inf, "a number of at least 0"
    )
    dims: list[int] = require_minimum(2)
    trials: int = require_minimum(1)
    stable_trials: int = require_minimum(1)
    wide_above: int = require_minimum(1)
    wide_trials: int = require_minimum(1)


def run_experiment(settings: Settings) -> Results:
    """Return a row for each D, model, initial variance and trial."""
    trial_settings = TrialSettings(
        **{field.name: getattr(settings, field.name) for field in fields(TrialSettings)}
    )
    variances = list(map(float, np.unique(settings.start_variance)))
    input_counts = sorted(set(settings.dims), reverse=True)  # slowest first, for load balancing
    keys = [
        (input_count, model, variance, trial)
        for input_count in input_counts
        for model in dict.fromkeys(settings.models)
        for variance in ([0.0] if model == "bttkm_stable" else variances)
        for trial in range(_count_trials(settings, model, input_count))
    ]
    jobs = [
        {
            "model": model,
            "input_count": input_count,
            "variance": variance,
            "seed": settings.seed + trial,
            "settings": trial_settings,
        }
        for input_count, model, variance, trial in keys
    ]
    rows = run_jobs(run_trial, jobs, settings, "trials")
    for row, key in zip(rows, keys, strict=True):
        row.update(zip(KEY_COLUMNS, key, strict=True), failed=row["outcome"] != "ok")
    return Results(pd.DataFrame(rows, columns=COLUMNS).sort_values("D", kind="stable"))


def _count_trials(settings: Settings, model: str, input_count: int) -> int:
    count = settings.trials
    if model == "bttkm_stable":
        count = min(count, settings.stable_trials)
    if input_count > settings.wide_above:
        count = min(count, settings.wide_trials)
    return count


def run_trial(
    model: str, input_count: int, variance: float, seed: int, settings: TrialSettings
) -> dict[str, Any]:
    """Fit ``model`` to a target that is linear in all the features, and return the outcome.

    The data depend only on ``seed``. ``variance`` is that of the initial posterior.
    """
    rng = np.random.RandomState(seed)
    X = rng.standard_normal((settings.n_train, input_count))
    columns = make_power_columns(X, settings.M_max, settings.feature_offset)
    effects = [column.features.multiply(rng.standard_normal(settings.M_max)) for column in columns]
    y = np.sum(effects, axis=0) * settings.target_scale
    if model == "bttkm_stable":
        variables = extract_variables(X, ["number"] * input_count, np.ones(len(X)))
        terms = build_terms(variables, BasisConfig("cosine", settings.M_max))
        columns = [term.column for term in terms]
        posterior, _ = CentredPrior().initialize_posterior(
            TENSOR_TRAIN, columns, settings.R_max, rng
        )
        magnitude = compute_log_magnitude(posterior, columns)
        return {"log10_magnitude": magnitude} | _fit_estimator(X, y, settings, seed)
    means = start.draw_random_means(CP, columns, settings.R_max, rng)
    network: Network = CP
    if model != "btn":
        means = to_tensor_train(means)
        network = TENSOR_TRAIN
    posterior = start.initialize_posterior(network, columns, means, variance)
    magnitude = compute_log_magnitude(posterior, columns)
    result = _fit_network(posterior, columns, y, settings)
    if result["outcome"] != "ok" and abs(magnitude) > MAX_LOG10_DOUBLE:
        result["outcome"] = "overflow" if magnitude > 0 else "underflow"
    return result | {"log10_magnitude": magnitude, **compute_log_bounds(means)}


def to_tensor_train(factors: list[Array]) -> list[Array]:
    """Return the tensor train, with diagonal inner cores, that equals CP ``factors`` (R, M)."""
    inner_cores = [np.eye(len(factor))[:, :, None] * factor for factor in factors[1:-1]]
    return [factors[0][None], *inner_cores, factors[-1][:, None]]


def compute_log_magnitude(posterior: Posterior, columns: list[Column]) -> float:
    """Return log10 of the trace per row of the first core's expected Gram matrix (2-27).

    The accumulator is normalised after each core, so the result can exceed the range of a double.
    """
    factors = posterior.factors
    row_count = len(columns[0].codes)
    last_rank = factors[-1].ranks[-1]
    right = np.tile(make_boundary(last_rank), (row_count, 1))
    right[:, :last_rank] = 0.0  # G is not needed, and would dominate the normalisation of H
    log_scale = 0.0
    for column, factor in zip(columns[:0:-1], factors[:0:-1], strict=True):
        batches = [
            batch._replace(values=column.codes[batch.values])
            for batch in make_single_row_batches(row_count)
        ]
        transfer = factor.core.compute_transfer(column.features.products)
        right = propagate_accumulator(
            posterior.network, right, batches, column.features, transfer, leftwards=True
        )
        scale = np.abs(right).max()
        right = right / scale
        log_scale += np.log10(scale)
    rank = factors[0].ranks[-1]
    traces = right[:, rank + get_triangle_layout(rank).positions.diagonal()].sum(axis=1)
    features = columns[0].compute_matrices(np.eye(columns[0].features.size))[columns[0].codes]
    return float(log_scale + np.log10(np.mean(traces * (features**2).sum(axis=1))))


def compute_log_bounds(means: list[Array]) -> dict[str, float]:
    """Return log10 of the bounds of equation 2-48, from each core's extreme singular values."""
    unfoldings = (mean.reshape(len(mean), -1) for mean in means[1:])
    extremes = [np.linalg.svd(matrix, compute_uv=False)[[-1, 0]] for matrix in unfoldings]
    lower, upper = 2.0 * np.log10(extremes).sum(axis=0)
    return {"log10_lower": lower, "log10_upper": upper}


def _fit_network(
    posterior: Posterior, columns: list[Column], y: Array, settings: TrialSettings
) -> dict[str, Any]:
    """Run the thesis's sweeps at τ = a0/b0. They stop early at f = 0, which is a fixed point."""
    noise_prior = Gamma(settings.a0, settings.b0)
    likelihood = GaussianLikelihood(noise_prior, noise_prior.mean)
    schedule = Schedule(max_iter=settings.max_iter, tol=None)
    try:
        with np.errstate(all="ignore"):
            inference = Inference(posterior, columns, Observations(y, np.ones(len(y))), likelihood)
            for _ in inference.iter_sweeps(ZeroMeanPrior(), schedule):
                means = [factor.core.mean for factor in posterior.factors]
                result = _classify_outcome(means, inference.mean, y)
                is_zero = np.abs(inference.mean).max() < MAX_COLLAPSED_NORM
                if result["outcome"] == "collapse" and is_zero:
                    break
    except NumericalError as error:
        return {"outcome": "overflow" if "overflow" in str(error) else "singular"}
    return result


def _fit_estimator(X: Array, y: Array, settings: TrialSettings, seed: int) -> dict[str, Any]:
    """Fit the default estimator at the trial's sizes, and return the outcome."""
    estimator = BTTKMRegressor(
        R_max=settings.R_max,
        M_max=settings.M_max,
        max_iter=settings.max_iter,
        n_jobs=1,
        random_state=seed,
    )
    try:
        predictions, stds = estimator.fit(X, y).predict(X, return_std=True)
    except NumericalError:
        return {"outcome": "overflow"}
    if not np.isfinite(predictions + stds).all():
        return {"outcome": "overflow"}
    return _classify_outcome(estimator.cores_, predictions, y)


def _classify_outcome(means: list[Array], predictions: Array, y: Array) -> dict[str, Any]:
    """Return "collapse" if a core's mean is zero, else "ok", and the training RMSE over std(y)."""
    is_collapsed = min(np.linalg.norm(mean) for mean in means) < MAX_COLLAPSED_NORM
    relative_error = np.sqrt(np.mean((predictions - y) ** 2)) / y.std()
    return {"outcome": "collapse" if is_collapsed else "ok", "train_error": relative_error}


def write_report(results: pd.DataFrame, settings: Settings, output_directory: Path) -> str:
    """Write Figure 3-2 and the table of failures."""
    draw_failures(results, output_directory / "figure_3_2")
    return write_failure_table(results, output_directory / "failures")
