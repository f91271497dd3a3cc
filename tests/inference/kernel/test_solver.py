from dataclasses import replace

import numpy as np
import pytest

from bttkm.inference.kernel.solver import BLOCK_ROWS, solve_kernel


@pytest.mark.parametrize("group_variance", [0.0, 0.5])
def test_matches_dense_process_when_rows_are_inducing_points(
    mixed_dataset, mixed_fit, group_variance
):
    table = mixed_dataset["table"]
    targets = mixed_dataset["tuning_targets"]
    weights = mixed_dataset["weights"]
    folds = mixed_dataset["folds"]
    groups = np.arange(len(table)) % 24
    covariance = replace(
        mixed_fit.model.covariance, noise_variance=0.1, group_variance=group_variance
    )
    inducing_points = covariance.embedding.standardize_table(table)
    fit = solve_kernel(covariance, inducing_points, table, targets, weights, folds, groups)

    matrix = covariance.compute_matrix(table, table) + np.diag(0.1 / weights)
    matrix += group_variance * (groups[:, None] == groups)
    new_table = table + [0.3, 0.1, 0, 0, 0, 0]
    expected = np.linalg.solve(matrix, targets.T).T @ covariance.compute_matrix(table, new_table)
    np.testing.assert_allclose(fit.model.predict_mean(new_table), expected, atol=5e-3)


def test_out_of_fold_moments_match_refits(mixed_dataset, mixed_fit):
    table = mixed_dataset["table"]
    weights = mixed_dataset["weights"]
    folds = mixed_dataset["folds"]
    noise = np.random.default_rng(1).normal(0.0, 0.3, (4, 2, len(table)))
    targets = mixed_dataset["tuning_targets"] + noise
    arguments = (mixed_fit.model.covariance, mixed_fit.model.inducing_points, table)
    fit = solve_kernel(*arguments, targets, weights, folds)
    assert np.isnan(fit.oof_mean[:, folds == -1]).all()
    for fold in range(3):
        mask = folds == fold
        refit = solve_kernel(*arguments, targets[fold], weights * ~mask, np.full(len(table), -1))
        expected = refit.model.predict_moments(table[mask])
        np.testing.assert_allclose(fit.oof_mean[:, mask], expected.mean, atol=2e-3)
        np.testing.assert_allclose(fit.oof_variance[mask], expected.variance, rtol=2e-3)


def test_row_order_is_irrelevant_across_blocks(mixed_dataset, mixed_fit):
    rows = np.arange(BLOCK_ROWS + 500) % 120
    model = mixed_fit.model
    predictions = []
    for ordered_rows in (rows, np.sort(rows)):
        fit = solve_kernel(
            replace(model.covariance, noise_variance=1.0),
            model.covariance.embedding.standardize_table(mixed_dataset["table"]),
            mixed_dataset["table"][ordered_rows],
            mixed_dataset["tuning_targets"][:, ordered_rows],
            np.ones(len(rows)),
            np.full(len(rows), -1),
        )
        predictions.append(fit.model.predict_mean(mixed_dataset["table"]))
    np.testing.assert_allclose(*predictions, atol=2e-3)
