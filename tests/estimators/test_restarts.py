import numpy as np
import pytest

from bttkm import BTTKMRegressor

POWERS = {"basis": "power", "prior": "zero", "init": "random", "centre_target": False}


@pytest.fixture
def table():
    """One product of the first two features of each input: ranks 1, and M = 2."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    norms = np.linalg.norm(X[:, :, None] ** np.arange(5), axis=2)
    return X, np.prod((2 + X) / norms, axis=1) + rng.normal(0, 0.01, 200)


def fit_regressor(table, **parameters):
    return BTTKMRegressor(R_max=3, M_max=5, random_state=0, **POWERS | parameters).fit(*table)


def test_min_evidence_drops_features_that_ard_keeps(table):
    assert sum(fit_regressor(table).n_basis_) > 6
    tested = fit_regressor(table, min_evidence=10)
    assert (tested.ranks_, tested.n_basis_) == ([1, 1, 1, 1], [2, 2, 2])


def test_centring_target_adds_one_rank(table):
    assert fit_regressor(table, min_evidence=10, centre_target=True).ranks_ == [1, 2, 2, 1]


def test_restarts_keep_highest_elbo(table):
    rng = np.random.RandomState(0)
    model = BTTKMRegressor(R_max=3, M_max=5, max_iter=8, random_state=rng, **POWERS)
    elbos = [model.fit(*table).lower_bounds_[-1] for _ in range(4)]
    assert fit_regressor(table, max_iter=8, n_init=4).lower_bounds_[-1] == max(elbos) > elbos[0]


def test_centred_prior_drops_irrelevant_input(table):
    X, _ = table
    y = np.sin(X[:, 1]) + np.random.default_rng(1).normal(0, 0.3, 200)
    model = BTTKMRegressor(M_max=6, min_evidence=10, random_state=0).fit(X, y)
    assert model.core_inputs_ == [1]
    assert model.score(X, y) > 0.75
