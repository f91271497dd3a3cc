import json

import numpy as np
import pytest
from command_line import get_error_message, run_command


def test_gauge_step_recovers_true_size_and_plain_updates_do_not(tmp_path, capsys):
    toy = ["trials=2", "n_train=300", "restarts=1", "max_iter=60"]
    results = run_command(tmp_path, "experiment=rank_recovery", *toy)
    assert results["found_ranks"].tolist() == ["[3, 3]"] * 2
    assert results["found_features"].tolist() == ["[[0, 1, 2, 3], [0, 1, 2, 3], [0, 1, 2]]"] * 2
    assert results["recovered"].all()
    assert not results["plain_recovered"].any()
    assert results["rmse"].between(np.sqrt(1e-3) * 0.9, np.sqrt(1e-3) * 1.3).all()

    _, (rank_precision, feature_precision), _ = json.loads(results["unpruned_precisions"][0])
    assert np.diff(np.log(np.sort(rank_precision))).argmax() == 2
    assert np.argmax(feature_precision) == 4
    assert (tmp_path / "figure_3_1.pdf").exists()
    assert "Gauge step" in capsys.readouterr().out


@pytest.mark.parametrize(
    "override", ["n_train=abc", "n_train=[100,1]", "true_ranks=[3]", "true_ranks=[3,4]", "M_max=3"]
)
def test_invalid_setting_is_named(tmp_path, override):
    assert override.split("=")[0] in get_error_message(
        tmp_path, "experiment=rank_recovery", override
    )
