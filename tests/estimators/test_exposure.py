"""``exposure_column`` makes the mean proportional to one input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance
from small_models import compute_coverage, make_regressor, predict_moments, reload_model

from bttkm import InputError


def make_policies(row_count, seed):
    """Return the inputs of insurance policies, and each one's expected number of claims."""
    rng = np.random.RandomState(seed)
    X = pd.DataFrame(
        {
            "age": rng.uniform(18, 80, row_count),
            "years": np.exp(rng.uniform(-3, 1.5, row_count)),
            "mileage": rng.randn(row_count),
            "region": rng.choice(["north", "south", "city"], row_count),
        }
    )
    log_rate = (
        1.2 * np.exp((18 - X["age"]) / 10) + 0.3 * X["mileage"] + 0.5 * (X["region"] == "city")
    )
    return X, np.array(X["years"] * np.exp(log_rate))


def draw_targets(target_type, mean, seed):
    """Return Poisson claim counts, their total cost, or a gain that has either sign."""
    rng = np.random.RandomState(seed)
    if target_type == "real":
        return mean + np.sqrt(mean) * rng.randn(len(mean))
    counts = rng.poisson(mean)
    return counts if target_type == "count" else rng.gamma(2 * counts, 0.5)


X, MEAN = make_policies(1500, seed=0)
COUNTS = draw_targets("count", MEAN, seed=1)
TEST_X, TEST_MEAN = make_policies(4000, seed=2)


@pytest.fixture(scope="module", params=["count", "positive"])
def model(request):
    return make_regressor(exposure_column="years").fit(X, draw_targets(request.param, MEAN, seed=1))


@pytest.mark.parametrize("factor", [2.0, 1e-4, 1e3])
def test_mean_is_proportional_to_exposure(model, factor):
    rows = TEST_X[:200].copy()
    rows.loc[:5, "age"] = np.nan
    rows.loc[6:10, "mileage"] = 20.0
    scaled = rows.assign(years=factor * rows["years"])
    assert_allclose(model.predict(scaled), factor * model.predict(rows), rtol=1e-9)
    assert_allclose(model.predict_dist(scaled).mean(), factor * model.predict(rows), rtol=1e-9)
    draws = model.sample_functions(rows, 3, random_state=0)
    assert_allclose(model.sample_functions(scaled, 3, random_state=0), factor * draws, rtol=1e-9)


def test_total_matches_expected_total(model):
    assert model.predict(TEST_X).sum() == pytest.approx(TEST_MEAN.sum(), rel=0.05)


def test_intervals_cover_short_and_long_exposures(model):
    y = draw_targets(model.target_kind_, TEST_MEAN, seed=3)
    quartiles = pd.qcut(TEST_X["years"], 4, labels=False)
    for quartile in range(4):
        rows = quartiles == quartile
        assert compute_coverage(model.predict_dist(TEST_X[rows]), y[rows]) >= 0.91


def test_std_follows_poisson_variance(model):
    expected = np.sqrt(TEST_MEAN * (1.0 if model.target_kind_ == "count" else 1.5))
    ratios = pd.Series(model.predict_dist(TEST_X).std() / expected)
    assert_allclose(ratios.groupby(pd.qcut(TEST_X["years"], 4)).median(), 1, atol=0.25)


def test_exposure_survives_reload(model, tmp_path):
    loaded = reload_model(model, tmp_path)
    assert loaded.exposure_column == "years"
    assert_array_equal(predict_moments(loaded, TEST_X), predict_moments(model, TEST_X))
    with pytest.raises(InputError, match="row 0"):
        loaded.predict(TEST_X.assign(years=0.0))


def test_explanation_includes_exposure(model):
    explanation = model.explain(TEST_X[:4])
    total = explanation.base + explanation.values.sum(axis=1)
    assert_allclose(np.exp(total), model.predict(TEST_X[:4]), rtol=1e-6)


def test_deviance_is_at_most_that_of_poisson_glm():
    def build_design_matrix(frame):
        return np.column_stack(
            [frame["age"] / 20, frame["mileage"], pd.get_dummies(frame["region"])]
        )

    glm = PoissonRegressor(alpha=1e-6)
    glm.fit(build_design_matrix(X), COUNTS / X["years"], sample_weight=X["years"])
    glm_mean = TEST_X["years"] * glm.predict(build_design_matrix(TEST_X))
    mean = make_regressor(exposure_column="years").fit(X, COUNTS).predict(TEST_X)
    assert mean_poisson_deviance(TEST_MEAN, mean) <= mean_poisson_deviance(TEST_MEAN, glm_mean)


@pytest.mark.parametrize("member_type", ["additive", "kernel", "tensor_train"])
def test_each_member_type_fits_rate(member_type):
    model = make_regressor(member_type, exposure_column=1, n_members=2).fit(X, COUNTS)
    assert np.median(np.abs(np.log(model.predict(TEST_X) / TEST_MEAN))) < 0.12
    doubled = TEST_X.assign(years=2 * TEST_X["years"])
    assert_allclose(model.predict(doubled), 2 * model.predict(TEST_X), rtol=1e-9)


def test_exposure_may_be_only_input():
    model = make_regressor(exposure_column="years").fit(X[["years"]], COUNTS)
    rate = model.predict(pd.DataFrame({"years": [1.0]}))[0]
    assert rate == pytest.approx(COUNTS.sum() / X["years"].sum(), rel=1e-3)


def test_constant_exposure_scales_prediction():
    model = make_regressor("additive", exposure_column="years").fit(X.assign(years=1), COUNTS)
    assert_allclose(model.predict(X.assign(years=0.5)), model.predict(X.assign(years=1)) / 2)


def test_rejects_negative_targets():
    model = make_regressor("additive", exposure_column="years")
    with pytest.raises(InputError, match="exposure"):
        model.fit(X, draw_targets("real", MEAN, seed=1))


@pytest.mark.parametrize("value", [0.0, -0.5, np.nan])
def test_error_names_row_of_invalid_exposure(model, value):
    invalid = X.copy()
    invalid.loc[17, "years"] = value
    with pytest.raises(InputError, match="'years'.* row 17"):
        make_regressor(exposure_column="years").fit(invalid, COUNTS)
    for method in (model.predict, model.predict_dist):
        with pytest.raises(InputError, match="'years'.* row 17"):
            method(invalid)


@pytest.mark.parametrize("column", ["duration", "region", 9])
def test_error_names_invalid_exposure_column(column):
    with pytest.raises(InputError, match=f"exposure_column.*{column}"):
        make_regressor(exposure_column=column).fit(X, COUNTS)
