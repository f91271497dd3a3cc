import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_models import (
    make_dataset,
    make_estimator,
)

import bttkm

X, y = make_dataset()
Y = pd.DataFrame({"lift": y, "drag": np.exp(2 * X[:, 2] + 0.1 * y)})


@pytest.fixture(scope="module", params=["BTTKMRegressor", "AutoBTTKMRegressor"])
def model(request):
    return make_estimator(request.param).fit(X, Y)


def test_each_target_matches_separate_fit(model):
    mean, std = model.predict(X, return_std=True)
    dist = model.predict_dist(X)
    for index, name in enumerate(Y):
        separate = make_estimator(type(model).__name__).fit(X, Y[name])
        assert_array_equal([mean[:, index], std[:, index]], separate.predict(X, return_std=True))
        assert_allclose(model.estimators_[index].predict(X), mean[:, index])
        assert_allclose(dist.logpdf(Y)[:, index], separate.predict_dist(X).logpdf(Y[name]))
        assert_allclose(dist.interval(0.9)[1][:, index], separate.predict_dist(X).ppf(0.95))
        assert model.n_iter_[index] == separate.n_iter_
    assert dist.rvs((3, 150, 2), 0).shape == model.sample_functions(X, 3, 0).shape == (3, 150, 2)


def test_one_file_stores_all_targets(model, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded = bttkm.load(tmp_path / "model.npz")
    assert_array_equal(loaded.predict(X, return_std=True), model.predict(X, return_std=True))
    assert loaded.effect_curve(0)["target"].unique().tolist() == ["lift", "drag"]


def test_explains_each_target(model):
    assert model.sensitivity().groupby("target")["total"].idxmax().to_dict() == {
        "lift": "0",
        "drag": "2",
    }
    explanation = model.explain(X[:4])
    total = explanation.base + explanation.values.sum(axis=1)
    assert_allclose(
        np.where(np.equal(explanation.scale, "log"), np.exp(total), total), model.predict(X[:4])
    )


def test_error_names_invalid_target():
    with pytest.raises(bttkm.InputError, match="'drag' is missing"):
        make_estimator("BTTKMRegressor").fit(X, Y.assign(drag=np.nan))
    with pytest.raises(bttkm.InputError, match="same name"):
        make_estimator("BTTKMRegressor").fit(X, Y[["lift", "lift"]])
