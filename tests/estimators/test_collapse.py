import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from small_models import fit_estimator, make_dataset, reload_model

from bttkm import BTTKMRegressor
from bttkm.data.benchmarks import load_benchmark

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

X, y = make_dataset()
THESIS = {"basis": "power", "prior": "zero", "noise": "held", "ard": "plain"}
NAMES = ["BTTKMRegressor", "BTNRegressor", "BTTKMClassifier", "BTNClassifier"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "parameters",
    [THESIS | {"c0": 10.0}, THESIS | {"g0": 1.0, "init": "random"}, {"g0": 1e9, "ard": "plain"}],
    ids=["rank prior", "random start", "centred prior"],
)
def test_collapse_is_reported_and_saved(name, parameters, tmp_path):
    with pytest.warns(ConvergenceWarning, match="collapsed.*Lower c0") as warnings:
        model = fit_estimator(name, X, y, **parameters | {"max_iter": 30})
    assert warnings[0].filename.endswith("small_models.py")
    for estimator in (model, reload_model(model, tmp_path)):
        assert estimator.collapsed_ is True
        assert estimator.converged_ is False


def test_thesis_model_collapses_on_yacht_under_strong_rank_prior():
    yacht = load_benchmark("yacht")
    model = BTTKMRegressor(R_max=2, M_max=20, a0=5.0, c0=1.0, random_state=0, **THESIS)
    with pytest.warns(ConvergenceWarning, match="collapsed"):
        model.fit(yacht.X, yacht.y)
    assert np.ptp(model.predict(yacht.X)) < 1e-3


def test_fit_that_starts_near_zero_recovers():
    yacht = load_benchmark("yacht")
    rows = np.random.RandomState(0).permutation(308)[:277]
    priors = {"a0": 5.0, "c0": 1e-3, "prune_features": False}
    model = BTTKMRegressor(R_max=5, M_max=20, max_iter=12, random_state=0, **THESIS | priors)
    assert model.fit(yacht.X.iloc[rows], yacht.y.iloc[rows]).score(yacht.X, yacht.y) > 0.9


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("parameters", [{}, THESIS])
def test_informative_fit_is_not_collapsed(name, parameters):
    assert fit_estimator(name, X, y, **parameters).collapsed_ is False


@pytest.mark.parametrize("parameters", [{}, THESIS, THESIS | {"centre_target": False}])
def test_constant_target_is_not_collapsed(parameters):
    assert not fit_estimator("BTTKMRegressor", X, np.full(len(X), 4.2), **parameters).collapsed_


@pytest.mark.parametrize("name", NAMES)
def test_constant_centred_fit_to_noise_is_not_collapsed(name):
    noise = np.random.RandomState(1).standard_normal(len(X))
    model = fit_estimator(name, X, noise, g0=1.0, max_iter=50)
    assert np.ptp(model.predict(X) if "Regressor" in name else model.predict_proba(X)[:, 1]) < 1e-3
    assert not model.collapsed_
