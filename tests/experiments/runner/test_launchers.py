import joblib
import pandas as pd
import pytest
from command_line import LINEAR_OVERRIDES, get_error_message, run_command
from joblib.parallel import LokyBackend

KILLED_MODEL = """
    import os
    import signal
    import time

    from sklearn.linear_model import Ridge

    def make_model(alpha):
        if alpha == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(1)  # so that this job is still running when the other is killed
        return Ridge(alpha)
"""


@pytest.mark.parametrize(
    "launcher_overrides",
    [
        ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"],
        ["hydra/launcher=joblib", "hydra.launcher.n_jobs=1", "n_jobs=2"],
        ["hydra/launcher=submitit_local"],
    ],
)
def test_killed_job_is_failed_row_and_others_finish(launcher_overrides, tmp_path, add_module):
    add_module("killed", KILLED_MODEL)
    overrides = [*LINEAR_OVERRIDES, "model._target_=killed.make_model"]
    sweep_overrides = ["-m", *launcher_overrides, "+model.alpha=0,1"]
    message = get_error_message(tmp_path, *overrides, *sweep_overrides)
    assert "1 of 2 jobs failed\njob 0: the job did not finish" in message
    summary = pd.read_csv(tmp_path / "summary.csv")
    assert summary["failure"].notna().tolist() == [True, False]
    expected = run_command(tmp_path / "single", *overrides, "+model.alpha=1")["rmse"].mean()
    assert summary["rmse"][1] == pytest.approx(expected, rel=1e-12)
    assert isinstance(joblib.parallel.get_active_backend()[0], LokyBackend)
