import numpy as np
import pandas as pd
import pytest

from bttkm.experiments.baselines.exact_gp import GP_MAX_ROWS, GPClassifier, GPRegressor


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_kernel_tuned_on_a_subset_is_solved_on_every_row():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 2))
    X_test = rng.normal(size=(5, 2))
    y = 7 + np.sin(X[:, 0]) + rng.normal(0, 0.1, 80)
    model = GPRegressor(tuning_rows=30, random_state=0).fit(pd.DataFrame(X), y)
    signal, scale, noise = np.exp(model.gp_.kernel_.theta)

    def compute_kernel(A, B):
        return signal * np.exp(-0.5 * np.sum(((A[:, None] - B) / X.std(0) / scale) ** 2, axis=2))

    weights = np.linalg.solve(compute_kernel(X, X) + noise * np.eye(80), compute_kernel(X, X_test))
    variance = signal + noise - np.sum(weights * compute_kernel(X, X_test), axis=0)
    dist = model.predict_dist(pd.DataFrame(X_test))
    np.testing.assert_allclose(dist.mean(), y.mean() + (y - y.mean()) @ weights, rtol=1e-6)
    np.testing.assert_allclose(dist.var(), y.var() * variance, rtol=1e-6)


def test_three_classes():
    x = np.random.default_rng(0).uniform(0, 3, 90)
    model = GPClassifier(random_state=0).fit(pd.DataFrame(x), np.array(list("cab"))[x.astype(int)])
    proba = model.predict_proba(pd.DataFrame([0.5, 1.5, 2.5]))
    assert list(model.classes_[proba.argmax(axis=1)]) == list("cab")
    np.testing.assert_allclose(proba.sum(axis=1), 1)


def test_too_many_rows_are_rejected():
    rows = np.zeros(GP_MAX_ROWS + 1)
    with pytest.raises(ValueError, match="at most 10,000 training rows"):
        GPRegressor().fit(pd.DataFrame(rows), rows)
