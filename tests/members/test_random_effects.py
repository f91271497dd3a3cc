"""Numeric inputs that need a random effect for each value."""

import numpy as np
import pytest
from small_models import make_classifier, make_regressor

from bttkm.features.variables import extract_variables
from bttkm.members.additive.random_effects import select_random_effect_variables
from bttkm.scores import compute_rmse

RNG = np.random.RandomState(0)
PRICES = np.sort(RNG.uniform(1, 50, 150))
EFFECTS = RNG.randn(150)
PRICE_INDICES = RNG.randint(150, size=3000)
X = np.column_stack([PRICES[PRICE_INDICES], RNG.rand(3000)])
NOISE = RNG.randn(3000)


def select_input_indices(inputs, residuals):
    variables = extract_variables(inputs, ["number"] * inputs.shape[1], np.ones(len(inputs)))
    selected = select_random_effect_variables(variables, residuals[None])
    return [variable.input_index for variable in selected]


@pytest.fixture(scope="module")
def model():
    y = EFFECTS[PRICE_INDICES] + X[:, 1] + 0.2 * NOISE
    return make_regressor().fit(X[:2000], y[:2000])


def test_learns_effect_of_each_price_point(model):
    expected = EFFECTS[PRICE_INDICES] + X[:, 1]
    assert compute_rmse(expected[2000:], model.predict(X[2000:])) < 0.11
    curve = model.effect_curve(0)
    expected_effects = EFFECTS[np.searchsorted(PRICES, curve["value"])]
    assert np.corrcoef(curve["effect"], expected_effects)[0, 1] > 0.98


def test_unseen_price_gets_mean_effect_and_wider_interval(model):
    _, known_std = model.predict(X[2000:], return_std=True)
    unseen_mean, unseen_std = model.predict(X[2000:] + [1e-3, 0], return_std=True)
    assert np.std(unseen_mean - X[2000:, 1]) < 0.3
    assert np.median(unseen_std) > 3 * np.median(known_std)


@pytest.mark.parametrize(
    "convert",
    [np.float32, lambda values: values.astype(np.float32).astype(float), lambda x: x * 0.1 * 10],
    ids=["float32", "through float32", "rounding error"],
)
def test_price_points_match_despite_precision_loss(model, convert):
    expected = model.predict(X[2000:], return_std=True)
    actual = model.predict(convert(X[2000:]), return_std=True)
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_float32_fit_matches_float64_prediction():
    y = EFFECTS[PRICE_INDICES] + 0.1 * NOISE
    model = make_regressor("additive").fit(np.float32(X[:2000]), y[:2000])
    assert compute_rmse(y[2000:], model.predict(X[2000:])) < 0.12


def test_classifier_learns_random_effects():
    y = EFFECTS[PRICE_INDICES] + 0.2 * NOISE > 0
    assert make_classifier(n_members=2).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.88


@pytest.mark.parametrize(
    "residuals", [NOISE, NOISE**5, np.exp(3 * NOISE) - np.exp(3 * NOISE).mean()]
)
def test_heavy_tailed_noise_selects_no_input(residuals):
    assert select_input_indices(X, residuals) == []


def test_skips_input_that_repeats_effects_of_another():
    rng = np.random.RandomState(1)
    correlated_indices = np.where(rng.rand(3000) < 0.6, PRICE_INDICES, rng.randint(150, size=3000))
    inputs = np.column_stack([X, rng.permutation(PRICES)[correlated_indices]])
    assert select_input_indices(inputs, EFFECTS[PRICE_INDICES] + NOISE) == [0]


def test_selects_input_that_determines_a_coarse_input():
    inputs = np.column_stack([X, PRICE_INDICES % 7])
    assert select_input_indices(inputs, EFFECTS[PRICE_INDICES] + NOISE) == [0]


@pytest.mark.parametrize("step", [1e-6, 0.5], ids=["continuous", "five levels"])
def test_replicated_experiments_predict_new_settings(step):
    rng = np.random.RandomState(0)

    def draw_settings(count):
        values = rng.uniform(-1, 1, (count, 4))
        return np.column_stack([values[:, 0], step * np.round(values[:, 1:] / step)])

    def evaluate_function(x):
        return np.sin(2 * x[:, 0] + 2 * x[:, 1]) * x[:, 2] + x[:, 2] * x[:, 3] + x[:, 4]

    inputs = np.column_stack([draw_settings(150).repeat(6, axis=0), rng.rand(900)])
    test_inputs = np.column_stack([draw_settings(500), rng.rand(500)])
    model = make_regressor().fit(inputs, evaluate_function(inputs) + 0.1 * rng.randn(900))
    assert compute_rmse(evaluate_function(test_inputs), model.predict(test_inputs)) < 0.1


def test_smooth_curve_is_selected_only_on_consecutive_integers():
    residuals = np.sin(PRICE_INDICES / 3) + 0.1 * NOISE
    assert select_input_indices(PRICE_INDICES[:, None] / 10, residuals) == []
    assert select_input_indices(PRICE_INDICES[:, None] * 1.0, residuals) == [0]
