"""The ensemble adds members where they lower the out-of-fold loss, within the user's limits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import softmax
from sklearn.metrics import log_loss
from small_models import get_members, make_classifier, make_regressor

from bttkm.experiments.studies.functions import FUNCTIONS
from bttkm.families.links import IdentityLink, LogLink
from bttkm.members.network.model import FittedNetwork
from bttkm.scores import compute_rmse

RNG = np.random.RandomState(0)
X = RNG.uniform(-1, 1, (2600, 3))
NOISE = RNG.randn(2600)
WITHOUT_KERNEL = ("additive", "tensor_train")


def fit_and_score(y, *member_types, row_count=600, **parameters):
    """Return the model of the first ``row_count`` rows, and its RMSE on the others."""
    model = make_regressor(*member_types, **parameters).fit(X[:row_count], y[:row_count])
    return model, compute_rmse(y[row_count:], model.predict(X[row_count:]))


def test_additive_table_gets_no_tensor_train():
    model, error = fit_and_score(np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * NOISE)
    assert not get_members(model, FittedNetwork)
    assert error < 0.315


@pytest.mark.parametrize("member_types", [(), WITHOUT_KERNEL], ids=str)
def test_interaction_gets_non_additive_members(member_types):
    model, error = fit_and_score(X[:, 0] * X[:, 1] + 0.3 * NOISE, *member_types)
    assert model.member_weights_["additive"] < 0.6
    assert error < 0.32


def test_additive_model_converges_with_collinear_inputs():
    """The target is the product of two inputs, and eight other inputs are noisy copies of it."""
    rng = np.random.RandomState(1)
    area, density = np.exp(rng.randn(2, 1300))
    y = area * density
    inputs = np.column_stack([area, density, y[:, None] * np.exp(0.05 * rng.randn(1300, 8))])
    model = make_regressor("additive").fit(inputs[:300], y[:300])
    assert np.median(np.abs(np.log(model.predict(inputs[300:]) / y[300:]))) < 0.005


def test_separable_classes_get_no_tensor_train():
    rng = np.random.RandomState(1)
    frame = pd.DataFrame({name: rng.choice(["p", "q"], 2000) for name in "abc"})
    model = make_classifier().fit(frame, frame["a"] == "p")
    assert not get_members(model, FittedNetwork)
    assert log_loss(frame["a"] == "p", model.predict_proba(frame)) < 2e-4


def test_learns_label_determined_by_subject():
    rng = np.random.RandomState(0)
    frame = pd.DataFrame(rng.randint(0, 4, (900, 5)), columns=list("abcde"))
    frame["subject"] = np.arange(300).repeat(3)
    y = (rng.rand(300) < 0.5).repeat(3)
    is_training = rng.rand(900) < 0.75
    is_test = ~is_training & frame["subject"].isin(frame["subject"][is_training])
    model = make_classifier(categorical_features=["subject"])
    model.fit(frame[is_training], y[is_training])
    assert log_loss(y[is_test], model.predict_proba(frame[is_test])) < 0.06


@pytest.mark.parametrize("member_types", [(), WITHOUT_KERNEL], ids=str)
def test_learns_high_frequency_effect(member_types):
    assert fit_and_score(np.sin(30 * X[:, 0]) + 0.2 * NOISE, *member_types)[1] < 0.24


@pytest.mark.parametrize(
    ("link_class", "y"),
    [
        (LogLink, np.exp(X.sum(axis=1) + 0.1 * NOISE)),
        (IdentityLink, 4 + X.sum(axis=1) + 0.1 * NOISE),
    ],
)
def test_validation_selects_link(link_class, y):
    assert isinstance(fit_and_score(y)[0].model_.link, link_class)


def test_link_is_compared_again_after_a_large_improvement():
    """On Branin's function, only the additive model prefers the log link."""
    branin = FUNCTIONS["branin"]
    X = branin.from_unit_cube(np.random.RandomState(0).rand(600, 2))
    y = branin(X)
    model = make_regressor().fit(X[:100], y[:100])
    assert np.std(model.predict(X[100:]) - y[100:]) < 1e-4 * y.std()


def test_tensor_trains_respect_limits():
    y = X[:, 0] * X[:, 1] + 0.05 * NOISE
    model, _ = fit_and_score(y, *WITHOUT_KERNEL, n_members=3, R_max=2, M_max=5, max_iter=6)
    assert len(get_members(model, FittedNetwork)) == 3
    assert (model.R_max_, model.M_max_, model.n_iter_) == (2, 5, 6)


def test_large_table_is_selected_on_sample_and_fitted_to_every_row():
    """Each level has one row, so its effect is known only if that row was fitted."""
    rng = np.random.RandomState(0)
    level_indices = np.r_[np.arange(200), 200 + np.arange(129_800) % 50]
    frame = pd.DataFrame({"level": pd.Categorical(level_indices), "x": rng.rand(130_000)})
    y = rng.randn(250)[level_indices] + frame["x"] + 0.1 * rng.randn(130_000)
    model = make_regressor("additive").fit(frame, y)
    assert len(model.oof_rows_) < 50_000
    assert compute_rmse(y[:200], model.predict(frame[:200])) < 0.15


def test_only_confused_classes_get_tensor_trains():
    quadrant_labels = np.where(X[:, 0] * X[:, 1] > 0, 0, 1)
    y = np.where(X[:, 2] < 0, quadrant_labels, 2 + np.digitize(X[:, 2], [0.25, 0.5, 0.75]))
    model = make_classifier(*WITHOUT_KERNEL, n_members=5).fit(X[:800], y[:800])
    tensor_trains = [get_members(model, FittedNetwork, output) for output in range(6)]
    assert list(map(bool, tensor_trains)) == [True] * 2 + [False] * 4
    assert not any(core.core.covariance_factors.any() for core in tensor_trains[0][0].cores)
    assert model.score(X[800:], y[800:]) > 0.93
    assert_array_equal(model.oof_rows_, np.arange(800))


def test_multiclass_model_is_one_softmax():
    """No linear logit separates the middle class from the rest, but a linear softmax does."""
    probabilities = softmax(np.outer(X[:, 0], [-4, 0, 4]) + [0, 1, 0], axis=1)
    y = (probabilities.cumsum(axis=1) < np.random.RandomState(1).rand(2600, 1)).sum(axis=1)
    model = make_classifier(*WITHOUT_KERNEL, M_max=2).fit(X[:1500], y[:1500])
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, probabilities) + 0.005


def test_groups_select_model_for_new_patients():
    """Each patient has constant inputs, six visits and a random effect. The RMSE floor is 1.02."""
    errors = []
    for seed in range(3):
        rng = np.random.RandomState(seed)
        patients = np.arange(100).repeat(6)
        inputs = rng.randn(2100, 4)
        mean = inputs[:, 0] + 0.5 * inputs[:, 1]
        y = (mean + rng.randn(2100))[patients] + 0.2 * rng.randn(600)
        model = make_regressor().fit(inputs[patients], y, groups=patients)
        errors.append(np.hypot(compute_rmse(mean[100:], model.predict(inputs[100:])), 1.02))
    assert np.mean(errors) < 1.08
