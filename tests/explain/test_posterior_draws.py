"""`sample_functions`, from which bands and suggestions take their uncertainty."""

import pytest
from numpy.testing import assert_allclose
from small_models import REGRESSORS, fit_estimator, make_dataset

X, y = make_dataset(400)


@pytest.mark.parametrize("name", ["BTTKMRegressor", "BTNRegressor"])
def test_draws_have_the_predictive_moments_without_the_noise(name):
    model = fit_estimator(name, X, y)
    draws = model.sample_functions(X[:5], 2000, 0)
    mean, std = model.predict(X[:5], return_std=True)
    assert_allclose(draws.mean(axis=0), mean, atol=3e-3)
    assert_allclose(draws.var(axis=0), std**2 - 1 / model.noise_precision_, rtol=0.25)


@pytest.mark.parametrize("name", REGRESSORS)
def test_seed_gives_the_same_functions_at_any_rows(name):
    model = fit_estimator(name, X, y)
    assert_allclose(model.sample_functions(X[:2], 3, 7), model.sample_functions(X, 3, 7)[:, :2])
