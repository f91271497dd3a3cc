import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bttkm.data.column import UNSEEN
from bttkm.features.calendar import CYCLES, DAY
from bttkm.features.categorical import TableBasis, assign_feature_indices, make_indicator_table
from bttkm.features.design import BasisConfig, Term, build_terms
from bttkm.features.function_sets import Cosines, Harmonics, Hats, Polynomials, Powers
from bttkm.features.variables import extract_variables
from bttkm.features.warp import Warp

RNG = np.random.RandomState(0)
NORMAL = RNG.standard_normal(300)
INPUTS = {
    "many values": NORMAL,
    "heavy tail": np.exp(3 * NORMAL),
    "five values": np.round(NORMAL).clip(-2, 2),
    "two values": 1.0 * (NORMAL > 1),
    "mostly zero": np.maximum(NORMAL - 1, 0),
    "missing values": np.where(RNG.uniform(size=300) < 0.2, np.nan, NORMAL),
    "constant with a missing value": np.append(np.ones(299), np.nan),
}
NEW_VALUES = np.array([-1e300, -40.0, -1.0, 0.0, 0.3, 1.0, 5.0, 1e300, np.nan])
BASES = {
    "power": BasisConfig("power", 9, centred=False),
    "power with an offset": BasisConfig("power", 9, centred=False, offset=0.2),
    "centred power": BasisConfig("power", 9, centred=True),
    "cosine": BasisConfig("cosine", 10, centred=True),
    "few cosines": BasisConfig("cosine", 2, centred=True),
    "polynomial": BasisConfig("polynomial", 9),
    "log polynomial": BasisConfig("log polynomial", 9),
    "custom": BasisConfig(lambda x, M: np.tanh(x[:, None] - np.arange(M)), 4, centred=False),
}


def make_terms(x, config=BASES["cosine"], column_type="number", weights=None):
    weights = np.ones(len(x)) if weights is None else weights
    return build_terms(extract_variables(x[:, None], [column_type], weights), config)


def get_row_features(term):
    return term.column.features.values[term.column.codes]


def assert_pairs_give_products(features):
    values, pairs = features.get_values(slice(None))
    assert np.isfinite(values).all()
    expected = np.einsum("nm,nk->nmk", values, values)
    actual = np.tensordot(pairs, features.products, 1)
    assert_allclose(actual, expected, rtol=0, atol=1e-9 * np.abs(expected).max())


def assert_consistent(term, x, new):
    """Check that the column is the basis at ``x``, and the pair products, also after pruning."""
    assert_allclose(get_row_features(term), term.basis.compute_values(x), atol=1e-10)
    assert_allclose(
        term.basis.compute_features(new).values, term.basis.compute_values(new), atol=1e-10
    )
    feature_indices = np.arange(0, get_row_features(term).shape[1], 2)
    assert_allclose(
        term.basis.select_features(feature_indices).compute_values(new),
        term.basis.compute_values(new)[:, feature_indices],
        atol=1e-10,
    )
    for column in (term.column, term.column.select(feature_indices)):
        assert_pairs_give_products(column.features)
    for basis in (term.basis, term.basis.select_features(feature_indices)):
        assert_pairs_give_products(basis.compute_features(new))


@pytest.mark.parametrize("config", BASES)
@pytest.mark.parametrize("x", INPUTS)
def test_numeric_basis_and_its_pair_products(x, config):
    (term,) = make_terms(INPUTS[x], BASES[config])
    assert_consistent(term, INPUTS[x], NEW_VALUES)


@pytest.mark.parametrize("n_levels", [2, 5, 32])
@pytest.mark.parametrize("has_missing", [False, True])
def test_categorical_basis_and_its_pair_products(n_levels, has_missing):
    x = np.append(np.arange(299) % n_levels, np.nan if has_missing else 0.0)
    (term,) = make_terms(x, column_type="category")
    variable = term.variable
    if variable.distinct_count > 2:
        term = Term.from_basis(
            variable, TableBasis(assign_feature_indices(variable), make_indicator_table(variable))
        )
    assert_consistent(term, x, np.array([0.0, 1.0, UNSEEN, np.nan]))
    assert_allclose(
        term.basis.compute_values(np.array([UNSEEN]))[0], get_row_features(term).mean(0), atol=1e-12
    )
    assert np.linalg.matrix_rank(get_row_features(term)) == n_levels + has_missing


@pytest.mark.parametrize("has_missing", [False, True])
def test_each_level_has_an_indicator_and_any_other_has_the_last(has_missing):
    x = np.tile([0.0, 2.0, 3.0, np.nan if has_missing else 0.0], 5)
    (term,) = make_terms(x, column_type="category")
    assert_array_equal(
        term.column.features.levels[term.column.codes], term.basis.compute_features(x).levels
    )
    indicators = term.basis.compute_features(np.array([0, 2, 3, np.nan, 1, 4, UNSEEN]))
    last_index = 4 if has_missing else 3
    assert indicators.levels.tolist() == [0, 1, 2, 3, last_index, last_index, last_index]
    assert indicators.n_levels == last_index + 1


@pytest.mark.parametrize(
    "function_set",
    [
        Harmonics(0),
        Harmonics(5),
        Polynomials(0.0, 0.9, 1),
        Polynomials(0.1, 1.0, 10),
        Polynomials(0.0, 1.0, 6, asinh_scale=0.01),
        Hats(np.array([0.2, 0.7])),
        Hats(np.array([0.0, 0.1, 0.5, 0.6, 0.9])),
    ],
    ids=lambda function_set: type(function_set).__name__,
)
def test_pair_functions_span_all_products(function_set):
    x = np.linspace(0, 1, 57)
    functions, pairs = function_set.compute_with_pairs(x)
    assert_allclose(functions, function_set.compute_functions(x), atol=1e-12)
    assert_array_equal(functions[:, 0], 1.0)
    assert pairs.shape[1] < 2 * functions.shape[1]
    expected = np.einsum("nm,nk->nmk", functions, functions)
    assert_allclose(np.tensordot(pairs, function_set.compute_products(), 1), expected, atol=1e-10)


def test_date_has_a_periodic_basis_for_each_cycle_that_it_repeats():
    seconds = 1.7e9 + np.random.RandomState(0).randint(800 * 24, size=300) * 3600.0
    seconds[::10] = np.nan
    terms = make_terms(seconds, column_type="date")
    assert [term.variable.cycle for term in terms] == [None, *CYCLES]
    for term in terms:
        assert_consistent(term, seconds, np.array([-1e9, 0.0, 1.7e9, 4e9, np.nan]))
    for term, days in zip(terms[1:], [1, 7, 146_097], strict=True):
        assert_allclose(
            term.basis.compute_values(seconds + days * DAY), get_row_features(term), atol=1e-6
        )
    short = make_terms(1.7e9 + DAY * np.arange(40), column_type="date")
    assert [term.variable.cycle for term in short] == [None, "weekday"]


def test_features_of_few_values_are_interpolated_linearly():
    (term,) = make_terms(np.tile([3.0, 7.0, 28.0, 90.0, 365.0], 9))
    left, between, right = term.basis.compute_values(np.array([28.0, 43.5, 90.0]))
    assert_allclose(between, 0.75 * left + 0.25 * right)


@pytest.mark.parametrize("offset", [0.0, 0.2])
def test_powers_equal_thesis_features(offset):
    x = 3 + 2 * NORMAL
    powers = np.vander((x - x.mean()) / x.std(), 20, increasing=True)
    (term,) = make_terms(x, BasisConfig("power", 20, centred=False, offset=offset))
    expected = powers / np.linalg.norm(powers, axis=1, keepdims=True) + offset
    assert_allclose(get_row_features(term), expected, atol=1e-12)
    assert len(term.column.features.products) <= 3 * 20 + 1


def test_powers_of_a_huge_value_keep_their_sign_and_norm():
    assert_allclose(
        Powers(0.0, 1.0, 41).compute_functions(np.array([-1e300]))[0, -2:], [0, -1], atol=1e-12
    )


@pytest.mark.parametrize("size", [2, 3, 8, 33])
def test_cosine_recurrence_gives_the_cosines(size):
    warp = Warp.fit(np.sort(NORMAL), np.ones(300), 0.5)
    expected = np.cos(np.pi * np.outer(warp(NORMAL), np.arange(size)))
    assert_allclose(Cosines(warp, size).compute_functions(NORMAL), expected, atol=1e-11)


@pytest.mark.parametrize("x", ["many values", "heavy tail", "five values", "mostly zero"])
def test_warp_is_increasing_within_unit_interval(x):
    values, counts = np.unique(INPUTS[x], return_counts=True)
    warp = Warp.fit(values, counts, 0.5)
    u = warp(np.sort(np.concatenate([values, NEW_VALUES[:-1]])))
    assert 0 <= u[0] < u[-1] <= 1
    assert (np.diff(u) >= 0).all()
    assert (np.diff(warp(values)) > 0).mean() > 0.95


@pytest.mark.parametrize("x", INPUTS)
def test_centred_features_are_a_constant_and_others_of_mean_zero(x):
    weights = 1.0 + np.arange(300) % 3
    features = get_row_features(*make_terms(INPUTS[x], weights=weights))
    assert_array_equal(features[:, 0], 1.0)
    assert_allclose(weights @ features[:, 1:], 0.0, atol=1e-8)
    assert features[:, 1].std() > 0.01


@pytest.mark.parametrize("config", ["power", "cosine"])
def test_features_do_not_depend_on_units_and_a_weight_counts_rows(config):
    counts = 1 + np.arange(300) % 3
    (weighted,) = make_terms(NORMAL, BASES[config], weights=counts.astype(float))
    (repeated,) = make_terms(1e9 * np.repeat(NORMAL, counts) - 3e9, BASES[config])
    assert_allclose(
        np.repeat(get_row_features(weighted), counts, axis=0), get_row_features(repeated), atol=1e-7
    )


def test_binning_error_is_small():
    x = np.random.RandomState(1).standard_normal(5000)
    (term,) = make_terms(x, BasisConfig("cosine", 6, centred=True, bins=256))
    assert len(term.column.features.values) <= 256
    assert np.sqrt(np.mean((get_row_features(term) - term.basis.compute_values(x)) ** 2)) < 0.01
