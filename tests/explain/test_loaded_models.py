"""Explanations after `load`, also of the files of version 1."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from brute_force import compute_shapley_values
from explained_models import X, get_model
from numpy.testing import assert_allclose
from saved_models import MODEL_DIRECTORY
from small_models import reload_model

import bttkm
from bttkm import InputError
from bttkm.storage.migrations.legacy_models import TrimmedMean

ROWS = pd.read_csv(MODEL_DIRECTORY / "version_1/rows.csv", parse_dates=["sold"])


def test_loaded_model_gives_the_same_explanations(tmp_path):
    model = get_model("log")
    loaded = reload_model(model, tmp_path)
    pd.testing.assert_frame_equal(loaded.sensitivity(), model.sensitivity())
    pd.testing.assert_frame_equal(loaded.get_effect_table(), model.get_effect_table())
    assert_allclose(loaded.explain(X[:2]).values, model.explain(X[:2]).values)


def test_version_1_model_explains_what_needs_no_background():
    model = bttkm.load(MODEL_DIRECTORY / "version_1/BTTKMRegressor.npz")
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert np.isfinite(model.effect_curve(0)["upper"]).all()
    assert np.isfinite(model.get_effect_table()["upper"]).all()
    explanation = model.explain(ROWS, ROWS)
    assert_allclose(explanation.base + explanation.values.sum(axis=1), model.predict(ROWS))


@pytest.mark.parametrize(
    ("method", "arguments"), [("sensitivity", []), ("explain", [ROWS]), ("effect_surface", [0, 1])]
)
def test_version_1_model_names_its_missing_background(method, arguments):
    model = bttkm.load(MODEL_DIRECTORY / "version_1/BTTKMRegressor.npz")
    with pytest.raises(InputError, match="version 1"):
        getattr(model, method)(*arguments)


def test_trimmed_mean_is_explained_as_one_function():
    model = get_model("mixed")
    members = model.model_.function.members
    function = TrimmedMean(members, np.full(len(members), 1 / len(members)))
    trimmed = bttkm.AutoBTTKMRegressor()
    vars(trimmed).update(vars(model), model_=replace(model.model_, function=function))
    expected = compute_shapley_values(trimmed.predict, X[:2], X[20:25])
    assert_allclose(trimmed.explain(X[:2], X[20:25]).values, expected, atol=1e-9)
