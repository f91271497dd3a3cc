import sys

import pytest

from bttkm.data.benchmarks import BENCHMARKS
from bttkm.experiments.runner.composition import compose_config
from bttkm.experiments.runner.config import validate_config
from bttkm.experiments.runner.models import make_estimator
from bttkm.experiments.runner.splits import PairSettings

# M_max, then R_max, a0 and c0 of each model.
TABLE_3_1 = {
    "yacht": (20, {"bttkm": (5, 5, 1e-5), "btn": (25, 1e-2, 1e-5)}),
    "energy": (20, {"bttkm": (5, 0.1, 1e-5), "btn": (25, 1e-2, 1e-5)}),
    "energy_thesis": (20, {"bttkm": (5, 0.1, 1e-5), "btn": (25, 1e-2, 1e-5)}),
    "concrete": (20, {"bttkm": (5, 1e-2, 1e-5), "btn": (25, 1e-3, 1e-5)}),
    "airfoil": (20, {"bttkm": (5, 1e-2, 1e-5), "btn": (25, 1e-3, 1e-5)}),
    "spambase": (30, {"bttkm": (5, 0.1, 1e-5), "btn": (25, 1e-2, 1e-5)}),
    "adult": (40, {"bttkm": (3, 1e-2, 1e-6), "btn": (10, 1e-2, 1e-6)}),
}
SHARED = {"b0": 1e-3, "d0": 1e-6, "g0": 1e-6, "h0": 1e-6, "max_iter": 50, "tol": 1e-4}
SHARED |= {"basis": "power", "prior": "zero", "ard": "plain", "prune": True, "max_bins": None}


def make_pair_estimator(dataset, *overrides):
    config = compose_config(
        f"dataset={dataset}", "dataset.name=table", "model.name=model", *overrides
    )
    settings = validate_config(config, PairSettings)
    return make_estimator(settings.model, settings.get_hyperparameters(), BENCHMARKS[dataset].task)


@pytest.mark.parametrize("model", ["bttkm", "btn"])
@pytest.mark.parametrize("dataset", BENCHMARKS)
def test_each_pair_gets_table_3_1(dataset, model):
    M_max, values_by_model = TABLE_3_1[dataset]
    is_classification = dataset in ("spambase", "adult")
    expected = SHARED | dict(zip(("R_max", "a0", "c0"), values_by_model[model], strict=True))
    expected |= {
        "M_max": M_max,
        "noise": {"bttkm": "held", "btn": "learned"}[model],
        "rank_tol": {"bttkm": 1e-4, "btn": 1e-7}[model],
        "feature_offset": 0.2 if is_classification or model == "btn" else 0,
    }
    if is_classification:
        expected["likelihood"] = "gaussian"
    estimator = make_pair_estimator(dataset, f"model={model}")
    assert type(estimator).__name__ == model.upper() + (
        "Classifier" if is_classification else "Regressor"
    )
    assert {key: estimator.get_params()[key] for key in expected} == expected


def test_tkrr_has_rank_ten_and_the_datasets_features():
    estimator = make_pair_estimator("spambase", "model=tkrr")
    assert (estimator.R_max, estimator.M_max) == (10, 30)


def test_auto_has_the_same_settings_on_every_dataset():
    yacht, airfoil = (make_pair_estimator(name, "model=auto") for name in ("yacht", "airfoil"))
    assert yacht.get_params() == airfoil.get_params()


def test_the_command_line_overrides_the_table():
    estimator = make_pair_estimator("spambase", "a0=3", "prune=false", "model.feature_offset=0.35")
    assert (estimator.a0, estimator.prune, estimator.feature_offset) == (3, False, 0.35)


def test_missing_lightgbm_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "bttkm.experiments.baselines.light_gbm", raising=False)
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ValueError, match=r"\[compare\]"):
        make_pair_estimator("yacht", "model=lightgbm")
