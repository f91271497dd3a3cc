"""The studies of forecasts, exposure and monotonic constraints."""

import numpy as np
import pandas as pd
import pytest
from command_line import get_error_message, run_command

from bttkm.experiments.studies.forecast import score_forecast, split_series
from bttkm.experiments.studies.series import simulate_series

SINGLE_RUN = ["repeats=1", "roles=[tuning]"]


def test_forecast_scores_every_model(tmp_path, peer_environment):
    results = run_command(tmp_path, "experiment=forecast", "datasets=[linear_trend]", *SINGLE_RUN)
    results = results.set_index("model")
    assert len(results) == 3
    assert results["loss"].between(0.7, 3.0).all()  # the noise has a std of 1
    assert results.loc["auto", "coverage95"] > 0.85
    ratio = pd.read_csv(tmp_path / "summary.csv")["Loss over auto's: CatBoost"].item()
    assert ratio == pytest.approx(results["loss"]["catboost"] / results["loss"]["auto"], rel=1e-4)


def test_seasonal_naive_forecast_repeats_each_shops_last_week():
    series = simulate_series("shops", np.random.default_rng(0))
    frame = series.frame
    frame["y"] = frame["time"].dt.day_of_week + 10 * frame["shop"].factorize()[0]
    split = split_series(series, origin_index=1)
    assert split["train"]["time"].max() < split["test"]["time"].min()
    assert score_forecast("seasonal_naive", **split, seed=0)["loss"] == 0


def test_exposure_matches_true_model(tmp_path):
    options = ["experiment=exposure", "datasets=[log_linear]", "rows=1000"]
    results = run_command(tmp_path, *options, *SINGLE_RUN).set_index("model")
    assert results["loss"]["auto"] == pytest.approx(results["loss"]["glm"], rel=0.03)
    assert results["proportionality_error"]["auto"] < 1e-12
    assert results["band_coverage95"]["auto"] > 0.8


def test_monotone_finds_violations_only_without_constraints(tmp_path):
    options = ["experiment=monotone", "datasets=[corner]", "rows=200"]
    results = run_command(tmp_path, *options, *SINGLE_RUN).set_index("model")
    violations = results["violation_fraction"]
    assert violations["auto"] == violations["boosting"] == 0 < violations["unconstrained"]


@pytest.mark.parametrize("experiment", ["forecast", "exposure", "monotone"])
def test_error_names_unknown_table(tmp_path, experiment):
    assert "not abc" in get_error_message(tmp_path, f"experiment={experiment}", "datasets=[abc]")
