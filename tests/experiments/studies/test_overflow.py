import numpy as np
import pandas as pd
import pytest
from command_line import run_command

from bttkm.experiments.studies.overflow import TrialSettings, compute_log_magnitude, run_trial
from bttkm.experiments.studies.synthetic import make_power_columns
from bttkm.inference.networks import CP
from bttkm.inference.start import draw_random_means, initialize_posterior


def make_settings(offset=0.2):
    return TrialSettings(100, 3, 3, 10, offset, 1000.0, 1e-2, 1e-3)


def test_log_magnitude_matches_trace_of_first_gram():
    rng = np.random.RandomState(0)
    columns = make_power_columns(rng.standard_normal((7, 4)), 3)
    means = draw_random_means(CP, columns, 2, rng)
    first, *others = (column.features.values for column in columns)
    squares = [(phi @ w.T) ** 2 + 0.1 for phi, w in zip(others, means[1:], strict=True)]
    trace = np.prod(squares, axis=0).sum(axis=1) @ (first**2).sum(axis=1)
    result = compute_log_magnitude(initialize_posterior(CP, columns, means, 0.1), columns)
    assert result == pytest.approx(np.log10(trace / 7))


def test_cp_and_tensor_train_start_equal_and_below_upper_bound():
    cp, train = (run_trial(name, 12, 0.0, 0, make_settings(0.0)) for name in ("btn", "bttkm"))
    assert cp["log10_magnitude"] == pytest.approx(train["log10_magnitude"])
    assert train["log10_magnitude"] < train["log10_upper"] < cp["log10_upper"]


@pytest.mark.parametrize(
    ("outcome", "input_count", "offset"), [("overflow", 80, 100.0), ("underflow", 900, 0.0)]
)
def test_overflow_and_underflow_are_distinguished(outcome, input_count, offset):
    result = run_trial("bttkm", input_count, 0.0, 0, make_settings(offset))
    assert result["outcome"] == outcome
    assert 308 < abs(result["log10_magnitude"]) < 900


def test_collapse_depends_on_initial_variance_and_default_model_learns(tmp_path):
    results = run_command(tmp_path, "experiment=overflow", "dims=[3,55,150]", "trials=1")
    outcomes = results.pivot(index=["model", "start_variance"], columns="D", values="outcome")
    assert (outcomes[3] == "ok").all()
    assert outcomes[55]["bttkm"].tolist() == ["ok", "collapse"]
    assert outcomes[150].tolist() == ["collapse"] * 4 + ["ok"]
    stable = results[results["model"] == "bttkm_stable"].set_index("D")
    assert stable["train_error"][55] < 0.95
    assert abs(stable["log10_magnitude"][150]) < 3


def test_trial_limits_apply_to_centred_prior_and_wide_tables(tmp_path):
    limits = ["trials=3", "stable_trials=2", "wide_above=2", "wide_trials=1"]
    toy = ["experiment=overflow", "dims=[2,3]", "max_iter=1", "start_variance=0"]
    counts = run_command(tmp_path, *toy, *limits).groupby(["D", "model"]).size()
    assert counts.tolist() == [3, 3, 2, 1, 1, 1]
    table = pd.read_csv(tmp_path / "failures.csv")
    assert table["Centred prior: Failures"].tolist() == ["0 of 2", "0 of 1"]
