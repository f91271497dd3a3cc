"""--exposure, --time, --increasing and --decreasing, from the file through the model file."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bttkm
from bttkm.data import read_training_table

FIT_COMMAND = "fit table.csv --target y -o model.npz --member-types additive --jobs 1"


@pytest.fixture
def policies():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"years": rng.uniform(0.1, 9, 200), "age": rng.uniform(20, 80, 200)})
    table["zone"] = rng.choice(["=north", "south"], 200)
    return table.assign(y=rng.poisson(table["years"] * table["age"] / 20))


def parse_baseline_error(report):
    return float(re.search(r"always the mean rate +([\d.]+)", report)[1])


def test_exposure_and_constraint_apply_in_every_command(run_on_table, policies):
    report = run_on_table(f"{FIT_COMMAND} --exposure Years --increasing age", policies)
    baseline = policies["years"] * policies["y"].sum() / policies["years"].sum()
    expected_error = pytest.approx(np.sqrt(np.mean((policies["y"] - baseline) ** 2)), rel=1e-3)
    assert "Validation: random." in report
    assert parse_baseline_error(report) == expected_error
    scores = run_on_table("score model.npz table.csv", policies)
    assert parse_baseline_error(scores) == expected_error

    rows = pd.DataFrame({"age": np.repeat(np.arange(0, 120, 5), 2), "zone": "south"})
    rows["years"] = np.resize([1, 20], len(rows))
    run_on_table("predict model.npz table.csv -o out.csv", rows)
    means = pd.read_csv("out.csv")["prediction"].to_numpy()
    assert_allclose(means[1::2], 20 * means[::2])
    assert (np.diff(means[::2]) >= 0).all()

    policies.loc[5, "years"] = 0
    for command in ["predict {} -o out.csv", "explain {} -o out.csv", "score {}"]:
        message = run_on_table(command.format("model.npz table.csv"), policies, exit_status=1)
        assert "'years' has 0 in row 7, but a model fitted with --exposure years" in message


@pytest.mark.parametrize(
    ("value", "description"), [(0, "0"), (-1.5, "-1.5"), (np.nan, "a missing value")]
)
def test_invalid_exposure_is_named_by_file_row_number(run_on_table, policies, value, description):
    policies.loc[2, "y"] = np.nan
    policies.loc[5, "years"] = value
    message = run_on_table(f"{FIT_COMMAND} --exposure years", policies, exit_status=1)
    assert f"has {description} in row 7" in message
    assert "--exposure years" in message


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--exposure zone", "in row 2 (and 199 more), but --exposure needs numbers."),
        ("--time zone", "but --time needs numbers or dates."),
        ("--time y", "--time needs an input, but 'y' is the target."),
        ("--time age --ignore age", "--time age conflicts with --ignore age."),
        ("--exposure years --task classification", "--exposure applies to regression"),
        ("--decreasing zone", "--decreasing needs numbers or dates"),
        ("--increasing age --category age", "--decreasing needs a number or a date"),
    ],
)
def test_unusable_column_is_rejected_with_its_flag(run_on_table, policies, flags, expected):
    assert expected in run_on_table(f"{FIT_COMMAND} {flags}", policies, exit_status=1)


@pytest.mark.parametrize("option_name", ["exposure_column", "time_column"])
@pytest.mark.parametrize("name", ["index", "t", "day_id"])
def test_counter_with_role_is_numeric_input(tmp_path, option_name, name):
    counter = np.arange(1, 51)
    table = pd.DataFrame({name: counter, "x": np.sin(counter), "y": 2.5 * counter})
    table.to_csv(tmp_path / "table.csv", index=False)
    X = read_training_table(tmp_path / "table.csv", "y", **{option_name: name}).X
    assert X[name].tolist() == counter.tolist()


@pytest.mark.parametrize(("name", "template"), [("age", "{:04}"), ("index", "{}")])
def test_constrained_column_is_numeric_input(run_on_table, policies, name, template):
    ranks = policies.pop("age").rank().astype(int)
    run_on_table(
        f"{FIT_COMMAND} --increasing {name}", {name: ranks.map(template.format), **policies}
    )
    assert bttkm.load("model.npz").input_kinds_[0] == "number"


def test_exposure_makes_binary_target_a_count(run_on_table, policies):
    table = policies.assign(y=(policies["y"] > 12).astype(int))
    assert "fitted as a count" in run_on_table(f"{FIT_COMMAND} --exposure years", table)


def test_backtest_follows_numeric_time_column(run_on_table):
    rng = np.random.default_rng(0)
    steps = rng.permutation(100) + 1
    table = {
        "index": steps,
        "born": pd.date_range("1990-01-01", periods=100),
        "y": rng.normal(0.2 * steps),
    }
    report = run_on_table(f"{FIT_COMMAND} --time index", table)
    assert "Validation: time. Forecasts past the last 'index'" in report
    assert "latest 20 rows by 'index', from a fit to those up to 80 " in report
    assert bttkm.load("model.npz").validation_ == "time"


def test_series_without_time_column_is_backtested_on_last_rows(run_on_table):
    walks = np.random.default_rng(0).normal(size=(300, 3)).cumsum(axis=0)
    report = run_on_table(FIT_COMMAND, pd.DataFrame(walks, columns=["a", "b", "y"]))
    assert "Validation: time. Consecutive rows" in report
    assert "last 60 rows of the file, from a fit to those up to row 241 " in report


def test_explain_writes_effect_table(run_on_table, policies):
    table = policies.assign(z=np.sin(np.arange(200)) + (policies["zone"] == "south"))
    run_on_table(f"{FIT_COMMAND} --target z", table)
    run_on_table("explain model.npz --effects -o effects.csv", table)
    expected = bttkm.load("model.npz").get_effect_table()
    effects = pd.read_csv("effects.csv")
    columns = ["effect", "lower", "upper"]
    assert_allclose(effects[columns], expected[columns])
    assert set(effects.query("input == 'zone'")["value"]) == {"'=north", "south"}
    assert effects.drop_duplicates("target")["scale"].tolist() == expected.attrs["scale"]
    assert "overwrite" in run_on_table("explain model.npz --effects -o model.npz", table, 1)
