"""The accessible posterior of a single network, and warm starts from it."""

from functools import reduce

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from small_models import (
    evaluate_true_function,
    fit_estimator,
    has_learned,
    make_dataset,
    make_estimator,
    predict_moments,
    reload_model,
)

from bttkm.errors import InputError
from bttkm.features.points import Points

X, y = make_dataset()
FRAME = pd.DataFrame({"a": X[:, 0], "shop": np.resize(list("pqrs"), len(X)), "b": X[:, 1]})
TARGET = 50 + 10 * (y + (FRAME["shop"] == "q"))
THESIS = {"basis": "power", "prior": "zero", "noise": "held", "ard": "plain"}


def contract_cores(cores, features):
    """Return the network's value at each row, for tensor-train or CP ``cores``."""
    pairs = list(zip(cores, features, strict=True))
    if cores[0].ndim == 2:
        return np.prod([phi @ core for core, phi in pairs], axis=0).sum(axis=1)
    return reduce(np.matmul, [np.einsum("amb,nm->nab", core, phi) for core, phi in pairs])[:, 0, 0]


@pytest.mark.parametrize("name", ["BTTKMRegressor", "BTNRegressor"])
@pytest.mark.parametrize("parameters", [{}, THESIS, {"prior": "zero", "centre_target": False}])
def test_cores_and_features_rebuild_prediction(name, parameters, tmp_path):
    model = reload_model(fit_estimator(name, FRAME, TARGET, **parameters), tmp_path)
    rows = FRAME[:20].assign(shop=np.resize(["p", "q", "unseen"], 20))
    values = contract_cores(model.cores_, model.compute_features(rows))
    assert_allclose(model.intercept_ + model.target_scale_ * values, model.predict(rows))


@pytest.mark.parametrize("name", ["BTTKMRegressor", "BTNRegressor"])
@pytest.mark.parametrize("parameters", [{}, THESIS])
def test_core_covariances_rebuild_latent_variance(name, parameters):
    model = fit_estimator(name, FRAME, TARGET, **parameters)
    features = model.compute_features(FRAME[:4])
    second_moment = np.ones((4, 1, 1)) if name == "BTTKMRegressor" else 1.0
    for core, covariance, phi in zip(model.cores_, model.core_covariances_, features, strict=True):
        moment = (covariance + np.outer(core, core)).reshape(core.shape * 2)
        if name == "BTTKMRegressor":
            second_moment = np.einsum("nac,ambckd,nm,nk->nbd", second_moment, moment, phi, phi)
        else:
            second_moment = second_moment * np.einsum("makc,nm,nk->nac", moment, phi, phi)
    variance = second_moment.sum(axis=(1, 2)) - contract_cores(model.cores_, features) ** 2
    expected = model.model_.function.predict_moments(Points(model.schema_.encode(FRAME[:4])))
    assert_allclose(variance, expected.variance, rtol=1e-3)


def test_attributes_list_each_class_and_each_target():
    classifier = make_estimator("BTTKMClassifier").fit(X, np.digitize(y, [-0.5, 0.5]))
    regressor = make_estimator("BTTKMRegressor").fit(X, np.column_stack([y, -y, 2 * y]))
    for model in (classifier, regressor):
        assert len(model.intercept_) == len(model.compute_features(X)) == 3
        assert len(block_diag(*model.core_covariances_[2])) == sum(c.size for c in model.cores_[2])


@pytest.mark.parametrize("name", ["BTTKMRegressor", "BTNRegressor", "BTTKMClassifier"])
@pytest.mark.parametrize("parameters", [THESIS, THESIS | {"noise": "learned"}])
def test_warm_start_on_same_rows_equals_one_longer_fit(name, parameters):
    parameters = parameters | {"tol": 0, "prune": False}
    targets = y > 0 if "Classifier" in name else y
    expected = make_estimator(name, max_iter=10, **parameters).fit(X, targets)
    model = make_estimator(name, max_iter=5, **parameters).fit(X, targets)
    model.set_params(warm_start=True).fit(X, targets)
    assert_allclose(model.lower_bounds_, expected.lower_bounds_[5:])
    assert_allclose(predict_moments(model, X), predict_moments(expected, X), atol=1e-8)


def test_warm_start_continues_pruned_default_model():
    model = fit_estimator("BTTKMRegressor", FRAME, TARGET, warm_start=True)
    first_elbos = model.lower_bounds_
    model.fit(FRAME, TARGET)
    assert model.lower_bounds_[0] == pytest.approx(first_elbos[-1], abs=3.0)
    assert model.score(FRAME, TARGET) > 0.97


@pytest.mark.parametrize("name", ["BTTKMRegressor", "BTNRegressor"])
@pytest.mark.parametrize("parameters", [{}, THESIS | {"a0": 0.1}])
def test_warm_start_learns_wider_range_and_new_level(name, parameters):
    inputs, target = make_dataset(600)
    frame = pd.DataFrame(inputs[:, :2]).add_prefix("x").assign(shop=np.resize(list("apqr"), 600))
    level_effects = frame["shop"].map({"a": 1.0, "p": 0.0, "q": -1.0, "r": 0.5})
    target = target + level_effects
    is_early = (frame["x0"] < 0.5) & (frame["shop"] != "a")
    model = make_estimator(name, R_max=3, max_iter=25, warm_start=True, **parameters)
    model.fit(frame[is_early], target[is_early]).fit(frame, target)
    assert has_learned(model, frame, evaluate_true_function(inputs) + level_effects)


def test_warm_start_on_more_rows_is_ahead_of_cold_start():
    parameters = THESIS | {"tol": 0}
    warm = fit_estimator("BTTKMRegressor", X[:100], y[:100], max_iter=30, **parameters)
    warm.set_params(warm_start=True, max_iter=1).fit(X, y)
    cold = fit_estimator("BTTKMRegressor", X, y, max_iter=1, **parameters)
    assert warm.score(X, y) > cold.score(X, y)


def test_incompatible_warm_start_raises_and_keeps_previous_fit(tmp_path):
    model = fit_estimator("BTTKMRegressor", X, y, warm_start=True)
    expected = model.predict(X)
    with pytest.raises(InputError, match="the inputs"):
        model.fit(X[:, :2], y)
    with pytest.raises(InputError, match="loaded from a file"):
        reload_model(model, tmp_path).fit(X, y)
    with pytest.raises(InputError, match="R_max"):
        model.set_params(R_max=5).fit(X, y)
    assert_allclose(model.predict(X), expected)
