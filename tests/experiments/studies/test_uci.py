import numpy as np
import pandas as pd
import pytest
from command_line import LINEAR_OVERRIDES, TOY_OVERRIDES, get_error_message, run_command

from bttkm import BTTKMRegressor, load
from bttkm.data.benchmarks import load_benchmark
from bttkm.experiments import runner_model
from bttkm.experiments.runner.composition import list_group_options
from bttkm.experiments.runner.splits import split_rows


def test_a_split_is_fitted_on_its_training_rows_and_scored_on_the_rest(tmp_path):
    row = run_command(
        tmp_path, "dataset=yacht", *TOY_OVERRIDES, "seed=3", "prune=false", "tol=0"
    ).iloc[1]
    table = load_benchmark("yacht")
    train, test = np.split(np.random.RandomState(4).permutation(308), [277])
    model = BTTKMRegressor(
        **{"R_max": 2, "M_max": 4, "max_iter": 2, "tol": 0, "prune": False, "random_state": 4},
        **{"a0": 5, "b0": 1e-3, "c0": 1e-5, "d0": 1e-6, "g0": 1e-6, "h0": 1e-6, "max_bins": None},
        **{"basis": "power", "prior": "zero", "noise": "held", "ard": "plain"},
        prune_features=False,
    ).fit(table.X.iloc[train], table.y[train])
    dist, y = model.predict_dist(table.X.iloc[test]), table.y[test].to_numpy()
    assert row["rmse"] == pytest.approx(np.sqrt(np.sum((dist.mean() - y) ** 2) / 31))
    assert row["nll"] == pytest.approx(-dist.logpdf(y).mean())
    assert (row["split"], row["sweeps"], row["n_params"]) == (1, 2, 2 * 8 + 4 * 16)


# These are tested with the peer adapter.
PEER_MODELS = {"catboost", "catboost_quantiles", "ngboost"}


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("model", sorted(set(list_group_options("model")) - PEER_MODELS))
def test_every_model_learns_from_a_users_file(model, task, houses, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if task == "classification":
        houses["price"] = np.where(houses["price"] > 2, "high", "low")
    houses.to_csv("houses.csv", index=False)
    overrides = [f"model={model}", "splits=1"]
    overrides += ["model.steps=400"] if model == "spbtn" else ["R_max=2", "M_max=4"]
    overrides += ["dataset=file", "dataset.path=houses.csv", "dataset.target=price"]
    if task == "classification" and model == "spbtn":
        assert "does not do classification" in get_error_message(tmp_path / "run", *overrides)
        return
    row = run_command(tmp_path / "run", *overrides).iloc[0]
    assert row["rmse"] < 0.6 if task == "regression" else row["error_rate"] <= 0.1
    has_means_only = task == "regression" and model in ("lightgbm", "linear")
    assert np.isnan(row["nll"]) == (model == "tkrr" or has_means_only)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["houses.csv", "run"]


def test_numerical_failure_is_reported_and_no_mean_is_shown(tmp_path, add_module):
    source = """
        from sklearn.linear_model import Ridge
        from bttkm.experiments.runner.splits import NumericalError

        class Model(Ridge):
            def fit(self, X, y):
                if self.random_state == 1:
                    raise NumericalError("not finite")
                return super().fit(X, y)
    """
    add_module("unstable", source)
    message = get_error_message(tmp_path, *LINEAR_OVERRIDES, "model._target_=unstable.Model")
    assert "linear on yacht, split 1: not finite" in message
    assert pd.read_csv(tmp_path / "results.csv")["rmse"].isna().tolist() == [False, True]
    assert pd.read_csv(tmp_path / "scores.csv")["RMSE"][0] == "failed"


def test_collapse_is_a_failure_with_its_cause(tmp_path):
    message = get_error_message(tmp_path, "dataset=yacht", "splits=2", "c0=1e-3")
    assert "split 1: collapsed to f = 0" in message
    results = pd.read_csv(tmp_path / "results.csv")
    assert "collapsed to f = 0" in results["failure"][1]
    assert np.isnan(results["rmse"][1])
    assert not results["converged"][1]
    table = pd.read_csv(tmp_path / "scores.csv")
    assert table.filter(like="RMSE").squeeze() == "collapsed"
    expected = f"collapsed to f = 0 in {results['failure'].count()} of 2"
    assert expected in (tmp_path / "scores.md").read_text("utf-8")


def test_one_python_call_gives_the_runners_model_and_the_run_keeps_its_record(tmp_path):
    row = run_command(tmp_path, "dataset=yacht", "splits=1", "seed=2", "save_models=true").iloc[0]
    X, y, _ = load_benchmark("yacht")
    train, test = split_rows(np.arange(len(y)), 2)
    model = runner_model("yacht", seed=2).fit(X.iloc[train], y[train])
    saved = load(tmp_path / "models/yacht-bttkm-0.npz")
    np.testing.assert_allclose(saved.predict(X.iloc[test]), model.predict(X.iloc[test]), rtol=1e-6)
    bounds = pd.read_csv(tmp_path / "bounds.csv")
    assert list(bounds) == ["dataset", "model", "split", "sweep", "bound"]
    np.testing.assert_allclose(bounds["bound"], model.lower_bounds_, rtol=1e-6)
    assert row["ranks"] == str(model.ranks_)
    assert (tmp_path / "fits.png").exists()


def test_duplicate_rows_stay_on_one_side_of_a_split(tmp_path):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a", "b", "y"])
    pd.concat([noise] * 3).to_csv(tmp_path / "noise.csv", index=False)
    overrides = ["dataset=file", f"dataset.path={tmp_path}/noise.csv", "dataset.target=y"]
    assert run_command(tmp_path, *overrides, "model=gp", "splits=1")["rmse"][0] > 0.7
