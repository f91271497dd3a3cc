"""The specialised marginal likelihood against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from bttkm.experiments.baselines.exact_gp import GPRegressor
from bttkm.experiments.baselines.gp_tuning import compute_loss_and_gradient


@pytest.mark.parametrize("output_count", [1, 3])
def test_loss_and_gradient_equal_sklearn(output_count):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(30, 2))
    targets = rng.normal(size=(30, output_count))
    kernel = kernels.ConstantKernel(2.0) * kernels.RBF(0.7) + kernels.WhiteKernel(0.3)
    reference = GaussianProcessRegressor(kernel, optimizer=None).fit(inputs, targets)
    expected_value, expected_gradient = reference.log_marginal_likelihood(kernel.theta, True)
    squared_distances = cdist(inputs, inputs, "sqeuclidean")
    loss, gradient = compute_loss_and_gradient(kernel.theta, squared_distances, targets)
    assert -loss == pytest.approx(expected_value)
    assert -gradient == pytest.approx(expected_gradient)


def test_fast_gradient_finds_same_kernel():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 2)), columns=["a", "b"])
    y = 50 + 10 * np.sin(X["a"]) * X["b"] + rng.normal(size=60)
    actual = GPRegressor(random_state=0).fit(X, y)
    expected = GPRegressor(fast_gradient=False, random_state=0).fit(X, y)
    assert actual.gp_.kernel_.theta == pytest.approx(expected.gp_.kernel_.theta, abs=1e-4)
