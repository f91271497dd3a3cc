import numpy as np
import pandas as pd
import pytest

from bttkm.experiments.reporting.sweep_report import draw_heat_map

COLLAPSE = "bttkm on yacht, split 1: collapsed to f = 0: the model predicts a constant"


@pytest.mark.parametrize(
    ("failures", "scores", "expected"),
    [
        ([None, COLLAPSE], ["rmse"], ["0.5\n± 0.1", "collapsed"]),
        (["the job did not finish", COLLAPSE], [], ["failed", "collapsed"]),
    ],
)
def test_heat_map_shows_cause_of_failure(failures, scores, expected):
    summary = pd.DataFrame({"a0": 5, "c0": [1e-5, 1e-3], "failure": failures})
    summary = summary.assign(rmse=[0.5, np.nan], rmse_sd=[0.1, np.nan])
    axes = draw_heat_map(summary, ["a0", "c0"], scores).axes[0]
    assert [text.get_text() for text in axes.texts] == expected
