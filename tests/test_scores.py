import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import log_loss

from bttkm import scores


def test_regression_scores_by_hand():
    actual = scores.compute_regression_scores([1, 2, 3, 10], stats.norm([1, 2, 3, 4], 2))
    nll = 0.5 * np.log(2 * np.pi * 4) + 36 / 8 / 4
    assert actual == pytest.approx({"rmse": 3, "nll": nll, "coverage95": 0.75})


def test_classification_scores_follow_the_order_of_the_classes():
    y = ["b", "a", "b", "a"]
    proba = np.array([[0.9, 0.1], [0.2, 0.8], [0.4, 0.6], [0.3, 0.7]])
    actual = scores.compute_classification_scores(y, proba, ["b", "a"])
    assert actual == pytest.approx({"error_rate": 0.25, "nll": log_loss(y, proba[:, ::-1])})


def test_a_label_unseen_in_training_is_a_finite_error():
    actual = scores.compute_classification_scores(["c"], [[0.5, 0.5]], ["a", "b"])
    assert actual == pytest.approx({"error_rate": 1, "nll": 52 * np.log(2)})


def test_calibrated_predictions_cover_their_level_and_overconfident_ones_less():
    rng = np.random.default_rng(0)
    levels = [0.2, 0.5, 0.9]
    row_count = 20_000
    coverage = scores.compute_interval_coverage(
        rng.normal(size=row_count), stats.norm(np.zeros(row_count)), levels
    )
    np.testing.assert_allclose(coverage, levels, atol=0.01)

    proba = rng.dirichlet(np.ones(3), row_count)
    proba[: row_count // 4] = 1 / 3
    y = rng.multinomial(1, proba).argmax(axis=1)
    coverage = scores.compute_label_set_coverage(y, proba, [0, 1, 2], levels)
    np.testing.assert_allclose(coverage, levels, atol=0.01)
    sharpened = proba**4 / np.sum(proba**4, axis=1, keepdims=True)
    assert all(scores.compute_label_set_coverage(y, sharpened, [0, 1, 2], levels) < coverage - 0.02)


def test_calibrated_counts_have_their_tails_in_spite_of_ties():
    dist = stats.poisson(0.7)
    y = dist.rvs(20_000, random_state=0)
    for level in (0.05, 0.95):
        fraction = scores.compute_fraction_below(level, dist.cdf(y - 0.5), dist.cdf(y))
        assert fraction == pytest.approx(level, abs=0.004)


def test_pinball_by_hand():
    assert scores.compute_pinball_loss([1.0], [[0.0, 3.0]], [0.1, 0.8]) == pytest.approx(
        (0.1 + 0.4) / 2
    )
