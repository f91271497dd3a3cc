import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from small_models import (
    compute_coverage,
    evaluate_true_function,
    fit_estimator,
    has_learned,
    make_dataset,
    make_estimator,
    predict_moments,
    reload_model,
)

from bttkm.features.points import Points

pytestmark = pytest.mark.filterwarnings("ignore:The Gibbs chains have not mixed")

X, y = make_dataset()
X_TEST, Y_TEST = make_dataset(1000, seed=1)
GIBBS = {"inference": "gibbs", "n_chains": 2, "n_draws": 40}
THESIS = {"basis": "power", "prior": "zero", "noise": "held", "ard": "plain"}


@pytest.fixture(scope="module")
def regressor():
    return fit_estimator("BTTKMRegressor", X, y, **GIBBS | {"n_draws": 100})


@pytest.mark.parametrize(
    "name", ["BTTKMRegressor", "BTNRegressor", "BTTKMClassifier", "BTNClassifier"]
)
@pytest.mark.parametrize("parameters", [{}, THESIS])
def test_sampled_model_predicts_and_survives_saving(name, parameters, tmp_path):
    model = fit_estimator(name, X, y, **GIBBS | parameters)
    assert has_learned(model, X_TEST, evaluate_true_function(X_TEST))
    loaded = reload_model(model, tmp_path)
    assert_array_equal(predict_moments(loaded, X_TEST), predict_moments(model, X_TEST))
    assert (loaded.r_hat_, loaded.ranks_) == (model.r_hat_, model.ranks_)


def test_well_mixed_chains_converge_and_cover(regressor):
    assert regressor.converged_
    assert regressor.r_hat_ < 1.1
    assert regressor.effective_sample_size_ > 40
    assert 0.92 < compute_coverage(regressor.predict_dist(X_TEST), Y_TEST) < 0.98
    assert regressor.noise_precision_ == pytest.approx(100, rel=0.3)


def test_stored_draws_rebuild_prediction(regressor):
    values = np.ones((200, 5, 1))
    for cores, features in zip(regressor.cores_, regressor.compute_features(X[:5]), strict=True):
        values = np.einsum("sna,samb,nm->snb", values, cores, features)
    draws = regressor.intercept_ + regressor.target_scale_ * values[..., 0]
    assert_allclose(draws.mean(axis=0), regressor.predict(X[:5]))
    assert not hasattr(regressor, "core_covariances_")


def test_member_agrees_with_its_draws_as_networks():
    frame = pd.DataFrame({"x": X[:, 0], "shop": np.resize(list("pqr"), len(X)), "z": X[:, 1]})
    model = fit_estimator("BTTKMRegressor", frame, y + (frame["shop"] == "q"), **GIBBS)
    (member,) = model.model_.function.members
    points = Points(model.schema_.encode(frame[:6].assign(shop=list("pqrpq?"))))
    means, variances = np.array([draw.predict_moments(points) for draw in member.draws]).swapaxes(
        0, 1
    )
    assert_allclose(member.predict_moments(points), [means.mean(axis=0), means.var(axis=0)])
    assert variances.max() < 1e-10
    assert means.var(axis=0).argmax() == 5  # the unseen level
    samples = member.sample_functions(points, 2 * len(means), np.random.RandomState(0))
    assert_allclose(samples.mean(axis=0), means.mean(axis=0))
    effect, variance = member.compute_effect_curve(1, np.arange(3.0))
    assert effect.argmax() == 1
    assert (variance > 0).all()


@pytest.mark.parametrize("likelihood", ["bernoulli", "gaussian"])
def test_three_classes(likelihood):
    model = make_estimator("BTTKMClassifier", likelihood=likelihood, **GIBBS | {"n_draws": 12})
    model.fit(X, np.digitize(y, [-0.5, 0.5]))
    assert model.score(X_TEST, np.digitize(evaluate_true_function(X_TEST), [-0.5, 0.5])) > 0.8


def test_short_chains_warn():
    with pytest.warns(ConvergenceWarning, match="R-hat.*Raise n_draws"):
        model = fit_estimator("BTTKMRegressor", X, y, **GIBBS | {"n_draws": 4})
    assert not model.converged_


def test_parallel_chains_equal_serial_chains_and_show_progress(capsys):
    serial = fit_estimator("BTTKMRegressor", X, y, **GIBBS)
    assert capsys.readouterr().err == ""
    parallel = fit_estimator("BTTKMRegressor", X, y, n_jobs=2, verbose=True, **GIBBS)
    assert "Sampling" in capsys.readouterr().err
    assert_allclose(parallel.predict(X), serial.predict(X), atol=1e-6)


def test_constant_target_is_predicted():
    model = fit_estimator("BTTKMRegressor", X, np.full(len(X), 4.2), **GIBBS)
    assert_allclose(model.predict(X_TEST), 4.2)


def test_variational_model_has_no_chain_diagnostics():
    assert not hasattr(fit_estimator("BTTKMRegressor", X, y), "r_hat_")
