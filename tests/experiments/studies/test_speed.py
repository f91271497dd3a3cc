import numpy as np
import pytest
from command_line import get_error_message, run_command

from bttkm.experiments.runner import measure
from bttkm.experiments.studies import speed_tasks


def test_peak_memory_sees_an_array_that_is_already_freed():
    assert measure.measure_peak_megabytes(lambda: np.ones(10**6).sum()) == pytest.approx(8, abs=0.1)


@pytest.mark.parametrize(("growth", "power"), [(1.0, 2.0), (2.5, 2.5), (4.0, 3.0)])
def test_gp_time_is_extrapolated_by_its_measured_growth(growth, power):
    smaller, larger = ({"N": count, "seconds": count**growth} for count in (10, 20))
    record = speed_tasks.extrapolate_gp_time(smaller, larger, 200)
    assert record["seconds"] == pytest.approx(20**growth * 10**power)


def test_a_missing_dataset_is_named_and_the_rest_is_timed(tmp_path, data_directory):
    (data_directory / "energy.csv").touch()
    overrides = ["parts=[textbook]", "datasets=[energy,yacht]", "budget=0"]
    assert "energy.csv" in get_error_message(tmp_path, "experiment=speed", *overrides)
    assert "\nyacht,277.0,6.0,5.0,20.0," in (tmp_path / "textbook.csv").read_text()


def test_each_size_varies_alone(tmp_path):
    sizes = ["n_train=60", "rows=[50,90]", "dims=[2]", "dims_rows=40", "ranks=[2]", "features=[3]"]
    results = run_command(tmp_path, "experiment=speed", "parts=[scaling]", "budget=0", *sizes)
    assert results[["N", "D", "R", "M"]].to_numpy().tolist() == [
        [50, 10, 4, 8],
        [90, 10, 4, 8],
        [40, 2, 4, 8],
        [60, 10, 2, 8],
        [60, 10, 4, 3],
    ]
    assert (results["peak_mb"] > 0).all()
    assert (tmp_path / "scaling.png").exists()


def test_every_common_call_runs_and_the_fits_learn():
    records = {
        record["case"]: record for record in speed_tasks.measure_common_calls(300, 0, 1, 0.0)
    }
    assert {"predict with std", "save", "load", "read a CSV file"} < set(records)
    assert records["BTTKMRegressor.fit"]["test_error"] < 1.0  # the mean scores 1.7
    assert records["BTTKMClassifier.fit"]["test_error"] < 0.3


def test_auto_and_the_gp_are_fitted_to_the_same_task(tmp_path):
    overrides = ["parts=[gp]", "gp_rows=[40,80]", "auto_rows=100"]
    results = run_command(tmp_path, "experiment=speed", *overrides)
    assert results["N"].tolist() == [40, 80, 100, 100]
    assert (results["test_error"][[1, 3]] < 1.4).all()


def test_auto_is_timed_with_many_levels_and_beside_catboost(tmp_path, peer_environment):
    overrides = ["parts=[auto]", "levels=[5,50]", "level_rows=600", "largest_rows=60", "budget=0"]
    results = run_command(tmp_path, "experiment=speed", "n_jobs=1", *overrides).set_index("case")
    assert results.loc["50 levels", "test_error"] < 0.35
    auto, peer = (results.loc[case] for case in ("AutoBTTKMRegressor.fit", "CatBoost"))
    assert auto["speedup"] == pytest.approx(peer["seconds"] / auto["seconds"])
