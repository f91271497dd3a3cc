import pandas as pd
import pytest
from matplotlib.image import imread

from bttkm.experiments.reporting.ordinary_report import write_report
from bttkm.experiments.studies.ordinary import COLUMNS

SCORES = {
    "auto": {"loss": 1.0, "pinball": 0.3, "cpu_seconds": 1.0},
    "catboost": {"loss": 2.0, "cpu_seconds": 4.0},
    "catboost_quantiles": {"pinball": 0.4},
    "linear": {"loss": 4.0},
}


@pytest.mark.parametrize(
    ("models", "expected"),
    [
        (
            ["auto", "catboost", "catboost_quantiles"],
            {"Loss: Mean": 0.5, "Pinball loss: Mean": 0.75, "CPU time: Mean": 0.25},
        ),
        (["auto", "catboost"], {"Loss: Mean": 0.5, "CPU time: Mean": 0.25}),
        (["linear", "auto"], {"Loss: Mean": 0.25}),
        (["auto"], {}),
    ],
)
def test_score_without_reference_has_no_column_and_no_panel(models, expected, tmp_path):
    rows = [
        {"table": "line", "role": "tuning", "kind": "plain", "model": model, **SCORES[model]}
        for model in models
    ]
    text = write_report(pd.DataFrame(rows, columns=COLUMNS), tmp_path)
    summary = pd.read_csv(tmp_path / "by_role.csv").set_index("Model")
    assert summary.filter(like=": Mean").loc["Auto-BTTKM"].to_dict() == pytest.approx(expected)
    assert ("Pinball" in text) == ("Pinball loss: Mean" in expected)
    figure_widths = [imread(path).shape[1] for path in tmp_path.glob("ratios.png")]
    assert figure_widths == ([480 * (1 + len(expected))] if expected else [])
