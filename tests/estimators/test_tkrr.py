"""T-KRR against dense ridge regression, and as an estimator."""

import numpy as np
import pytest
from reference_engine import assert_close, get_row_features, make_problem
from sklearn.exceptions import NotFittedError

from bttkm.estimators.tkrr import TKRRClassifier, TKRRRegressor
from bttkm.inference.ridge import RidgeALS, compute_squared_norm

SMALL_SETTINGS = {"R_max": 3, "M_max": 4, "random_state": 0}


def make_table(row_count, input_count):
    X = np.random.RandomState(0).standard_normal((row_count, input_count))
    return X, np.tanh(X[:, 0]) * np.tanh(X[:, 1]) + np.tanh(X[:, 2])


def expand_weights(factors):
    return np.einsum("ri,rj,rk->ijk", *factors).ravel()


def test_sweep_equals_dense_ridge_regression_per_factor():
    inference = make_problem("cp", inputs=[0, 1, 4], rank=2, weighted=True)[0]
    y = inference.observations.targets
    weight = inference.observations.weights
    factors = [factor.core.mean for factor in inference.posterior.factors]
    actual, fitted = RidgeALS(inference.columns, y, weight).run_sweep(factors, 0.3)

    Phi = np.einsum("ni,nj,nk->nijk", *get_row_features(inference)).reshape(len(y), -1)
    for d in range(3):
        units = np.eye(8).reshape(8, 2, 4)
        J = np.array([expand_weights([*factors[:d], unit, *factors[d + 1 :]]) for unit in units]).T
        normal = J.T @ (Phi.T * weight @ Phi + 0.3 * np.eye(64)) @ J
        factors[d] = np.linalg.solve(normal, J.T @ Phi.T @ (weight * y)).reshape(2, 4)
    w = expand_weights(factors)
    np.testing.assert_allclose(expand_weights(actual), w, atol=1e-6)
    assert_close(fitted, Phi @ expand_weights(actual))
    assert compute_squared_norm(actual) == pytest.approx(w @ w, rel=1e-6)


def test_regression_is_accurate_and_reproducible():
    X = make_table(500, 3)[0]
    X[:, 2] = X[:, 2].round()
    y = 100 + 10 * (np.tanh(X[:, 0]) * np.tanh(X[:, 1]) + np.tanh(X[:, 2]))
    first, second = (
        TKRRRegressor(**SMALL_SETTINGS).fit(X[:400], y[:400]).predict(X[400:]) for _ in range(2)
    )
    assert np.sqrt(np.mean((first - y[400:]) ** 2)) < 0.25 * y.std()
    assert (first == second).all()


@pytest.mark.parametrize("input_count", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_handles_collinear_components(input_count, seed):
    X = np.random.RandomState(seed).standard_normal((300, input_count))
    X[:, 1:] = X[:, 1:] > 0
    y = np.sin(X.sum(axis=1))
    model = TKRRRegressor(random_state=0).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.9
    assert model.n_iter_ == 10 or model.converged_


def test_chosen_ridge_does_not_fit_noise():
    X = make_table(300, 3)[0]
    noise = np.random.RandomState(1).standard_normal(300)
    model = TKRRRegressor(R_max=6, M_max=8, random_state=0).fit(X[:150], noise[:150])
    assert model.predict(X[150:]).std() < 0.5


def test_hundred_inputs_do_not_collapse():
    X = 1.0 * (np.random.RandomState(0).uniform(size=(1200, 100)) < 0.1)
    X[:, 40] = np.arange(1200) % 2
    labels = np.tile(["no", "yes"], 600)
    model = TKRRClassifier(**SMALL_SETTINGS, max_iter=2).fit(X[:1000], labels[:1000])
    assert model.score(X[1000:], labels[1000:]) > 0.95


def test_three_classes():
    X, f = make_table(400, 3)
    labels = np.array(["low", "middle", "high"])[np.digitize(f, [-0.4, 0.4])]
    assert (
        TKRRClassifier(**SMALL_SETTINGS).fit(X[:300], labels[:300]).score(X[300:], labels[300:])
        > 0.75
    )


@pytest.mark.parametrize("shape", [(2, 3), (30, 1)])
def test_constant_target_on_a_tiny_table(shape):
    X = make_table(shape[0], 3)[0][:, : shape[1]]
    assert TKRRRegressor(**SMALL_SETTINGS).fit(X, np.full(len(X), 4.0)).predict(X) == pytest.approx(
        4.0
    )


def test_rejects_invalid_rank_and_unfitted_use():
    X, y = make_table(20, 3)
    with pytest.raises(ValueError, match="R_max"):
        TKRRRegressor(R_max=0).fit(X, y)
    with pytest.raises(NotFittedError):
        TKRRRegressor().predict(X)
