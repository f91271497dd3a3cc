import numpy as np
import pytest

from bttkm.inference.kernel.draws import draw_functions
from bttkm.inference.kernel.fitting import fit_kernel
from bttkm.inference.kernel.sensitivity import compute_relevance, estimate_interactions


def fit_table(table, target, is_category=False, **options):
    row_count, input_count = table.shape
    return fit_kernel(
        table,
        np.full(input_count, is_category),
        target[None],
        options.pop("weights", np.ones(row_count)),
        options.pop("folds", np.arange(row_count) % 5),
        np.random.default_rng(0),
        **options,
    )


def test_fit_is_deterministic(mixed_dataset, mixed_fit):
    fit = fit_kernel(**mixed_dataset, rng=np.random.default_rng(0))
    np.testing.assert_array_equal(fit.model.coefficients, mixed_fit.model.coefficients)


RANDOM_TABLE = np.random.default_rng(0).normal(size=(30, 3))
DEGENERATE_TABLES = {
    "two_rows": RANDOM_TABLE[:2],
    "constant": np.ones((10, 2)),
    "all_missing": np.full((10, 2), np.nan),
    "one_value_or_missing": np.where(RANDOM_TABLE > 0, 1.0, np.nan),
    "duplicates": np.tile(RANDOM_TABLE[:3], (10, 1)),
    "huge": RANDOM_TABLE * 1e299,
    "tiny": RANDOM_TABLE * 1e-310,
    "outlier": np.vstack([RANDOM_TABLE, np.full(3, 1e100)]),
    "wide": np.random.default_rng(0).normal(size=(8, 700)),
}


@pytest.mark.parametrize("name", DEGENERATE_TABLES)
@pytest.mark.parametrize("target_scale", [0.0, 1.0])
def test_degenerate_table_gives_finite_results(name, target_scale):
    table = DEGENERATE_TABLES[name]
    fit = fit_table(table, target_scale * (np.arange(len(table)) % 3 - 1.0))
    moments = fit.model.predict_moments(table)
    rng = np.random.default_rng(0)
    results = [
        fit.oof_mean,
        fit.oof_variance,
        *moments,
        draw_functions(fit.model, table, 2, rng),
        compute_relevance(fit.model),
        estimate_interactions(fit.model, rng, sample_count=1),
    ]
    assert all(np.isfinite(result).all() for result in results)
    assert np.abs(moments.mean).max() <= 1.5 * target_scale


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_fit_is_equivariant_to_target_scale(scale):
    target = np.sin(RANDOM_TABLE[:, 0]) + 0.3 * np.cos(np.arange(30))
    expected = fit_table(RANDOM_TABLE, target).oof_mean
    np.testing.assert_allclose(
        fit_table(RANDOM_TABLE, scale * target).oof_mean / scale, expected, atol=1e-2
    )


def test_rows_of_zero_weight_have_no_influence():
    weights = np.where(np.arange(30) < 25, 1.0, 0.0)
    target = RANDOM_TABLE[:, 0] + 0.3 * np.cos(np.arange(30))
    expected = fit_table(RANDOM_TABLE, target, weights=weights)
    fit = fit_table(RANDOM_TABLE, np.where(weights > 0, target, 1e6), weights=weights)
    np.testing.assert_array_equal(fit.oof_mean, expected.oof_mean)


def test_noise_free_function_is_interpolated():
    table = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    target = np.sin(3 * table[:, 0]) * np.exp(table[:, 1])
    fit = fit_table(table[:150], target[:150])
    errors = fit.model.predict_mean(table[150:])[0] - target[150:]
    assert np.median(np.abs(errors)) < 1e-3


def test_category_with_many_levels_is_learned():
    rng = np.random.default_rng(0)
    levels = np.repeat(np.arange(50), 4)
    effects = rng.normal(size=50)[levels]
    fit = fit_table(100.0 * levels[:, None], effects + 0.1 * rng.normal(size=200), is_category=True)
    assert np.std(fit.oof_mean[0] - effects) < 0.15


def test_group_variance_is_estimated_and_not_predicted():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 5)
    table = rng.normal(size=(40, 3))[groups] + 0.3 * rng.normal(size=(200, 3))
    target = table[:, 0] + rng.normal(size=40)[groups] + 0.1 * rng.normal(size=200)
    fit = fit_table(table, target, groups=groups, folds=groups % 5)
    new_table = rng.normal(size=(500, 3))
    assert fit.model.covariance.group_variance > 0.4
    assert np.std(fit.model.predict_mean(new_table)[0] - new_table[:, 0]) < 0.5


def test_interactions_identify_six_products():
    rng = np.random.default_rng(0)
    table = rng.uniform(-1, 1, (300, 12))
    target = (table[:, :6] * table[:, 6:]).sum(axis=1) + 0.05 * rng.normal(size=300)
    interactions = estimate_interactions(fit_table(table, target).model, rng)
    np.testing.assert_array_equal(interactions.argmax(axis=1), (np.arange(12) + 6) % 12)
