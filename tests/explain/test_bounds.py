"""Each form of an entry of ``bounds``."""

import numpy as np
import pandas as pd
import pytest
from brute_force import compute_sobol_indices
from explained_models import LEVELS, get_model
from numpy.testing import assert_allclose
from scipy import stats

from bttkm import InputError

MIDPOINTS = (np.arange(400) + 0.5) / 400
FIXED_INPUTS = {"b": [0.1], "c": LEVELS["c"], "town": ["Ede"], "day": LEVELS["day"][:1]}
REPEATED = [0.0] * 18 + [-0.8, 0.9]
SAMPLE = np.random.default_rng(0).normal(0.0, 0.3, 300)


@pytest.mark.parametrize(
    ("bound", "equivalent_values"),
    [
        ((-0.5, 0.9), -0.5 + 1.4 * MIDPOINTS),
        (REPEATED, REPEATED),
        (pd.Series(REPEATED), REPEATED),
        ({0.0, 0.9}, [0.0, 0.9]),
        (SAMPLE, SAMPLE),
        (np.repeat(SAMPLE, 50), SAMPLE),
        (stats.beta(2, 5), stats.beta(2, 5).ppf(MIDPOINTS)),
        (stats.norm(0.1, 0.2), stats.norm(0.1, 0.2).ppf(MIDPOINTS)),
        (stats.Normal(mu=0.1, sigma=0.2), stats.norm(0.1, 0.2).ppf(MIDPOINTS)),
        (stats.bernoulli(0.1), [0] * 9 + [1]),
        (stats.Binomial(n=1, p=0.1), [0] * 9 + [1]),
        (stats.rv_discrete(values=([-0.5, 0.25], [0.75, 0.25])), [-0.5] * 3 + [0.25]),
    ],
)
def test_bound_gives_the_indices_of_its_distribution(bound, equivalent_values):
    model = get_model("BTTKMRegressor")
    expected = compute_sobol_indices(model.predict, {"a": equivalent_values} | FIXED_INPUTS)
    indices = model.sensitivity({"a": bound} | FIXED_INPUTS)
    assert_allclose(indices["first"], expected.first, atol=2e-3)


def test_repeated_levels_count():
    model = get_model("BTTKMRegressor")
    levels = LEVELS | {"town": ["Ede"] + ["Delft"] * 5}
    expected = compute_sobol_indices(model.predict, levels)
    assert_allclose(model.sensitivity(levels)["total"], expected.total, atol=1e-9)


def test_sample_gives_intervals_as_narrow_as_a_range():
    model = get_model("BTTKMRegressor")
    by_range = model.sensitivity({"a": (-1, 1)})
    by_sample = model.sensitivity({"a": 2 * MIDPOINTS - 1})
    assert_allclose(by_sample, by_range, atol=0.01)


def test_suggestions_stay_in_the_support_of_a_distribution():
    bounds = {"a": stats.beta(2, 2, 0.2, 0.3), "b": stats.bernoulli(0.5), "c": SAMPLE}
    runs = get_model("BTTKMRegressor").suggest(3, "explore", bounds, 0)
    assert runs["a"].between(0.2, 0.5).all()
    assert runs["b"].isin([0, 1]).all()
    assert runs["c"].isin(SAMPLE).all()


@pytest.mark.parametrize(
    ("bounds", "message"),
    [
        ([(0, 1)], "must map"),
        ({"z": (0, 1)}, "no input 'z'"),
        ({"a": (1, 0)}, "'a', but low must not be above high"),
        ({"a": (0, np.inf)}, "'a', which needs finite numbers"),
        ({"a": (0, np.nan)}, "'a', which needs finite numbers"),
        ({"a": ("x", "y")}, "'a', which needs finite numbers"),
        ({"a": (0, 1, 2)}, r"needs \(low, high\)"),
        ({"a": [[0, 1], [2, 3]]}, r"needs \(low, high\)"),
        ({"a": 3}, r"needs \(low, high\)"),
        ({"a": stats.norm(0, -1)}, "valid scalar parameters"),
        ({"a": stats.norm([0, 1], 1)}, "valid scalar parameters"),
        ({"a": stats.gamma}, "valid scalar parameters"),
        ({"day": stats.norm()}, "a date needs"),
        ({"town": stats.norm()}, "no level"),
        ({"town": []}, "a list of its levels"),
        ({"town": ["Ede", "Urk"]}, "no level 'Urk'"),
    ],
)
def test_invalid_bounds_raise(bounds, message):
    with pytest.raises(InputError, match=message):
        get_model("BTTKMRegressor").sensitivity(bounds)
