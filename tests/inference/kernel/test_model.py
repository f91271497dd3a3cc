import numpy as np

from bttkm.inference.kernel.covariance import DECAY_RATES
from bttkm.inference.kernel.draws import draw_functions
from bttkm.inference.kernel.sensitivity import compute_relevance


def test_prediction_is_a_sum_of_product_kernels(mixed_dataset, mixed_fit):
    model = mixed_fit.model
    covariance = model.covariance
    table = mixed_dataset["table"]
    points = covariance.embed_rows(covariance.embedding.standardize_table(table))
    terms = np.array(
        [covariance.compute_input_distances(d, points, model.embedded_points) for d in range(6)]
    )
    matrix = sum(
        amplitude * np.exp(-rate * terms).prod(axis=0)
        for rate, amplitude in zip(DECAY_RATES, covariance.amplitudes, strict=True)
    )
    np.testing.assert_allclose(model.predict_mean(table), model.coefficients @ matrix.T, atol=1e-9)


def test_prediction_is_independent_of_batch(mixed_dataset, mixed_fit):
    table = mixed_dataset["table"]
    expected = mixed_fit.model.predict_moments(table)
    for row in range(0, len(table), 7):
        moments = mixed_fit.model.predict_moments(table[[row]])
        np.testing.assert_allclose(moments.mean, expected.mean[:, [row]], atol=1e-10, rtol=0)
        np.testing.assert_allclose(moments.variance, expected.variance[row], rtol=1e-10)


def test_empty_table_gives_empty_prediction(mixed_fit):
    assert mixed_fit.model.predict_mean(np.empty((0, 6))).shape == (2, 0)


def test_extreme_values_and_unseen_levels_increase_variance(mixed_dataset, mixed_fit):
    table = np.array([[1e100, 1e300, 7, 5, -1, -1], [-1e300, -1e100, np.nan, np.nan, -1, -1]])
    moments = mixed_fit.model.predict_moments(table)
    assert np.isfinite(moments.mean).all()
    training_variance = mixed_fit.model.predict_moments(mixed_dataset["table"]).variance
    assert moments.variance.min() > np.quantile(training_variance, 0.9)


def test_combine_outputs_is_linear(mixed_dataset, mixed_fit):
    matrix = np.array([[2.0, -0.5]])
    expected = matrix @ mixed_fit.model.predict_mean(mixed_dataset["table"])
    combined = mixed_fit.model.combine_outputs(matrix)
    np.testing.assert_allclose(combined.predict_mean(mixed_dataset["table"]), expected, atol=1e-3)


def test_inducing_points_are_not_rows(mixed_dataset, mixed_fit):
    model = mixed_fit.model
    values = model.covariance.embedding.standardize_table(mixed_dataset["table"])[:, 0]
    assert not np.isin(model.inducing_points[:, 0], values.astype(np.float32)).any()


def test_draws_have_predicted_moments_and_are_independent_of_batch(mixed_dataset, mixed_fit):
    table = mixed_dataset["table"][:20]
    draws = draw_functions(mixed_fit.model, table, 1000, np.random.default_rng(0))
    moments = mixed_fit.model.predict_moments(table)
    scores = (draws - moments.mean[:, None]) / np.sqrt(moments.variance)
    np.testing.assert_allclose(scores.mean(axis=1), 0.0, atol=0.15)
    np.testing.assert_allclose(scores.std(axis=1), 1.0, atol=0.1)
    subset = draw_functions(mixed_fit.model, table[3:5], 1000, np.random.default_rng(0))
    np.testing.assert_allclose(subset, draws[..., 3:5], atol=1e-9)


def test_constant_input_has_zero_relevance(mixed_fit):
    relevance = compute_relevance(mixed_fit.model)
    assert relevance[3] == 0
    assert relevance[0] > 5 * relevance[5] > 0
