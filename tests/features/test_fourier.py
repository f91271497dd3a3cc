import numpy as np
import pytest
from numpy.testing import assert_allclose

from bttkm import BTTKMRegressor, load
from bttkm.features.function_sets import Fourier


def test_functions_and_products_match_definition():
    function_set = Fourier(-1.0, 2.0, 2)
    x = np.linspace(-1, 2, 9)
    t = 2 * np.pi * (x + 1) / 4.5
    expected = np.column_stack([t**0, np.cos(t), np.sin(t), np.cos(2 * t), np.sin(2 * t)])
    functions, pairs = function_set.compute_with_pairs(x)
    assert_allclose([functions, function_set.compute_functions(x)], [expected] * 2, atol=1e-12)
    products = np.tensordot(pairs, function_set.compute_products(), 1)
    assert_allclose(products, expected[:, :, None] * expected[:, None], atol=1e-12)


@pytest.mark.parametrize("prior", ["centred", "zero"])
def test_model_fits_trend_and_sinusoid_and_survives_saving(prior, tmp_path):
    X, X_test = np.random.default_rng(0).uniform(-1, 1, (2, 300, 2))
    y, y_test = (4 * Z[:, 0] + np.sin(5 * Z[:, 1]) for Z in (X, X_test))
    model = BTTKMRegressor(basis="fourier", prior=prior, M_max=8, random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > 0.999
    assert max(model.n_basis_) <= 8
    model.save(tmp_path / "model.npz")
    assert_allclose(load(tmp_path / "model.npz").predict(X_test), model.predict(X_test))
