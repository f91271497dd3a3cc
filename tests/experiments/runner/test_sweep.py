import pandas as pd
import pytest
from command_line import LINEAR_OVERRIDES, get_error_message, read_files, run_command

from bttkm.experiments.run import main

RIDGE_OVERRIDES = [*LINEAR_OVERRIDES, "model._target_=sklearn.linear_model.Ridge"]


def test_summary_has_row_for_each_job_even_when_some_fail(tmp_path):
    message = get_error_message(tmp_path, *RIDGE_OVERRIDES, "splits=0,2", "-m", "+model.alpha=1,2")
    assert "2 of 4 jobs failed" in message
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert list(summary)[:4] == ["job", "splits", "model.alpha", "rmse"]
    assert summary["splits"].tolist() == [0, 0, 2, 2]
    assert summary["model.alpha"].tolist() == [1, 2, 1, 2]
    assert summary["failure"][:2].str.contains("splits must be at least 1").all()
    assert summary["rmse"].isna().tolist() == [True, True, False, False]
    errors = pd.read_csv(tmp_path / "3/results.csv")["rmse"]
    assert summary["rmse"][3] == pytest.approx(errors.mean())
    assert summary["rmse_sd"][3] == pytest.approx(errors.std(ddof=0))
    assert (tmp_path / "summary.png").exists()
    assert (tmp_path / "heat_map.png").exists()


def test_interrupted_sweep_is_summarized_without_earlier_jobs(tmp_path, add_module):
    source = """
        from sklearn.linear_model import Ridge

        def make_model(alpha):
            if alpha == 9:
                raise KeyboardInterrupt
            return Ridge(alpha)
    """
    add_module("interrupting", source)
    overrides = ["-m", *LINEAR_OVERRIDES, "model._target_=interrupting.make_model"]
    assert len(run_command(tmp_path, *overrides, "+model.alpha=1,2,3,4")) == 4
    with pytest.raises(SystemExit, match="130"):
        run_command(tmp_path, *overrides, "+model.alpha=5,9,6")
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert summary["model.alpha"].tolist() == [5, 9, 6]
    assert summary["rmse"].notna().tolist() == [True, False, False]
    assert "did not finish" in summary["failure"][1]
    assert "did not start" in summary["failure"][2]


def test_sweep_directory_may_hold_swept_key(tmp_path):
    directory = f"hydra.sweep.dir='{tmp_path}/${{splits}}'"
    message = get_error_message(tmp_path, "-m", *LINEAR_OVERRIDES, "splits=2,0", directory)
    assert "1 of 2 jobs failed" in message
    assert pd.read_csv(tmp_path / "summary.csv")["rmse"].notna().tolist() == [True, False]
    main([f"redraw={tmp_path}", f"hydra.run.dir={tmp_path}/copy"])
    assert (tmp_path / "copy/summary.csv").read_bytes() == (tmp_path / "summary.csv").read_bytes()


def test_sweep_replaces_earlier_sweep_and_is_replaced_by_single_run(tmp_path):
    directory = tmp_path / "reused"
    run_command(directory, "-m", *LINEAR_OVERRIDES, "seed=0,1", "splits=1,2", "save_models=true")
    (directory / "3/notes.txt").write_text("by the user")
    main([f"redraw={directory}"])
    for index, overrides in enumerate([["-m", "seed=0,1"], []]):
        run_command(directory, *LINEAR_OVERRIDES, *overrides)
        run_command(tmp_path / str(index), *LINEAR_OVERRIDES, *overrides)
        expected_names = {"3/notes.txt", *read_files(tmp_path / str(index))}
        assert read_files(directory).keys() == expected_names
    assert not (directory / "0").exists()
