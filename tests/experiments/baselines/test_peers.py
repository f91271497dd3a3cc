"""The peer adapter, with this interpreter as the peer environment."""

import os
import pickle

import numpy as np
import pandas as pd
import pytest
from command_line import get_error_message, run_command

from bttkm.experiments.baselines.peers.adapter import PeerModel, find_peer_environment
from bttkm.experiments.runner.measure import measure_fit

PROBE_MODEL = """
    import os
    import time

    class Probe:
        def __init__(self, cpu_seconds):
            self.cpu_seconds = cpu_seconds

        def fit(self, X, y):
            print("output that must not disturb the exchange")
            self.process_id = os.getpid()
            self.total = X["x"].sum() + y.sum()
            start = time.process_time()
            while time.process_time() - start < self.cpu_seconds:
                pass

        def describe(self, X, offset):
            return [self.process_id, self.total + offset, (X["label"] == "NA").sum()]
"""
X = pd.DataFrame({"x": [1.0, np.nan, 2.0], "label": ["NA", "b", "NA"]})


def test_model_is_fitted_and_timed_in_peer_process(peer_environment, add_module):
    add_module("probe", PROBE_MODEL)
    model = PeerModel(find_peer_environment(), "probe:Probe", {"cpu_seconds": 0.05})
    fit_time = measure_fit(model, X, np.ones(3))
    assert fit_time == model.fit_time_
    assert 0.05 <= fit_time.cpu_seconds < 0.15  # the process's start-up alone takes longer
    restored = pickle.loads(pickle.dumps(model))
    process_id, total, label_count = restored.call_method("describe", X, offset=10)
    assert process_id != os.getpid()
    assert (total, label_count) == (16, 2)


def test_peer_error_is_reported_in_one_line(peer_environment):
    with pytest.raises(ChildProcessError, match="status 1. .*No module named 'absent'$"):
        PeerModel(find_peer_environment(), "absent:Model", {}).fit(X, np.ones(3))


@pytest.mark.parametrize("model", ["catboost", "catboost_quantiles", "ngboost"])
def test_missing_environment_names_the_fix(model, tmp_path, monkeypatch):
    monkeypatch.setenv("BTTKM_PEER_PYTHON", str(tmp_path / "absent"))
    assert "make peers" in get_error_message(tmp_path, "dataset=yacht", f"model={model}")


@pytest.mark.parametrize(
    ("model", "task"),
    [("catboost", "classification"), ("catboost_quantiles", "regression")],
)
def test_catboost_gets_categories_and_is_scored(model, task, houses, tmp_path, peer_environment):
    if task == "classification":
        houses["price"] = np.where(houses["price"] > 2, "high", "low")
    houses.to_csv(tmp_path / "houses.csv", index=False)
    overrides = ["dataset=file", f"dataset.path={tmp_path}/houses.csv", "dataset.target=price"]
    row = run_command(tmp_path / "run", *overrides, f"model={model}", "splits=1").iloc[0]
    assert row["rmse"] < 0.2 if task == "regression" else row["error_rate"] == 0
