import shlex

import pandas as pd
import pytest
from command_line import LINEAR_OVERRIDES, TOY_OVERRIDES, get_error_message, run_command
from omegaconf import OmegaConf


def assert_same_scores(results, expected):
    pd.testing.assert_frame_equal(
        results.drop(columns="fit_seconds"), expected.drop(columns="fit_seconds")
    )


@pytest.mark.parametrize(
    "flags",
    [
        "--config-path {run} --config-name config",
        "--config-path={run} --config-name=config.yaml",
        "-cp {run}/.hydra -cn config",
        "--config-path saved",
    ],
)
def test_rerun_gives_same_results(flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = run_command(tmp_path / "saved", *LINEAR_OVERRIDES, "seed=4")
    results = run_command(tmp_path / "rerun", *flags.format(run=tmp_path / "saved").split())
    assert_same_scores(results, expected)


def test_overrides_apply_to_saved_run(tmp_path):
    overrides = ["dataset=airfoil", "model=btn", "splits=1", "M_max=3", "max_iter=2"]
    run_command(tmp_path / "saved", *overrides)
    for index, changes in enumerate(
        [["R_max=2", "model.noise=held"], ["dataset=yacht", "model=bttkm"]]
    ):
        results = run_command(tmp_path / "rerun", f"--config-path={tmp_path}/saved", *changes)
        assert_same_scores(results, run_command(tmp_path / str(index), *overrides, *changes))
    config = OmegaConf.load(tmp_path / "rerun/config.yaml")
    assert (config.R_max, config.a0, config.M_max) == (5, 5.0, 3)


def test_saved_run_can_be_swept(tmp_path):
    expected = run_command(tmp_path / "saved", *LINEAR_OVERRIDES)["rmse"]
    summary = run_command(tmp_path / "sweep", "-cp", f"{tmp_path}/saved", "-m", "splits=1,2")
    assert summary["rmse"].tolist() == pytest.approx([expected[0], expected.mean()])


def test_saved_grid_keeps_its_removed_keys(tmp_path):
    overrides = ["experiment=thesis", "datasets=[yacht]", "models=[tkrr]", "~only.gp"]
    expected = run_command(tmp_path / "saved", *overrides, *TOY_OVERRIDES)
    assert_same_scores(run_command(tmp_path / "rerun", "-cp", f"{tmp_path}/saved"), expected)
    assert "gp" not in OmegaConf.load(tmp_path / "rerun/config.yaml").only


def test_rerun_of_users_dataset_needs_neither_its_config_nor_its_working_directory(
    houses, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    houses.rename(columns={"price": "1e3"}).to_csv("houses.csv", index=False)
    (tmp_path / "mine/dataset").mkdir(parents=True)
    (tmp_path / "mine/dataset/houses.yaml").write_text("{path: houses.csv, target: '1e3'}")
    overrides = ["--config-dir", "mine", "dataset=houses", "model=linear", "splits=1"]
    expected = run_command(tmp_path / "saved", *overrides)
    monkeypatch.chdir(tmp_path / "saved")
    assert_same_scores(run_command(tmp_path / "rerun", "--config-path", "."), expected)


@pytest.mark.parametrize("flags", ["--config-dir {} --config-name config", "-cd {}"])
def test_config_dir_of_saved_run_is_rejected_with_working_command(flags, tmp_path):
    expected = run_command(tmp_path / "saved", *LINEAR_OVERRIDES)
    message = get_error_message(tmp_path / "rerun", *flags.format(tmp_path / "saved").split())
    suggested_arguments = shlex.split(message.rpartition("bttkm-run ")[2])
    assert_same_scores(run_command(tmp_path / "rerun", *suggested_arguments), expected)


@pytest.mark.parametrize(
    ("override", "expected"),
    [("experiment=overflow", "does not apply"), ("model=gp,btn", "one model at a time")],
)
def test_inapplicable_choice_is_rejected(override, expected, tmp_path):
    run_command(tmp_path, *LINEAR_OVERRIDES)
    assert expected in get_error_message(tmp_path, f"--config-path={tmp_path}", override)


def test_config_dir_of_sweep_is_rejected_with_command_for_first_job(tmp_path):
    run_command(tmp_path, "-m", *LINEAR_OVERRIDES, "seed=0,1")
    assert f"--config-path {tmp_path}/0 " in get_error_message(tmp_path, f"--config-dir={tmp_path}")
