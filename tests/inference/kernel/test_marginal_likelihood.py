import numpy as np
from scipy.stats import multivariate_normal

from bttkm.inference.kernel.covariance import DECAY_RATES
from bttkm.inference.kernel.embedding import Embedding
from bttkm.inference.kernel.marginal_likelihood import Batch, compute_gradient, unpack_parameters


def test_gradient_matches_finite_differences(mixed_dataset):
    table = mixed_dataset["table"][:50]
    targets = mixed_dataset["tuning_targets"][:, :50]
    weights = mixed_dataset["weights"][:50]
    groups = np.arange(50) // 3
    embedding = Embedding.fit(table, mixed_dataset["is_category"])
    assert len(embedding.equality_inputs) == 1
    parameter_count = len(embedding.layout.block_inputs) + len(DECAY_RATES) + 2
    log_parameters = np.random.default_rng(0).normal(-2.0, 0.5, parameter_count)

    def compute_loss(log_parameters):
        covariance = unpack_parameters(embedding, log_parameters)
        matrix = covariance.compute_matrix(table, table)
        matrix += np.diag(covariance.noise_variance / weights)
        matrix += covariance.group_variance * (groups[:, None] == groups)
        return -multivariate_normal(cov=matrix).logpdf(targets).mean()

    expected = [
        (compute_loss(log_parameters + step) - compute_loss(log_parameters - step)) / 2e-5
        for step in 1e-5 * np.eye(parameter_count)
    ]
    batch = Batch(
        embedding.embed_rows(embedding.standardize_table(table)), targets, weights, groups
    )
    gradient = compute_gradient(unpack_parameters(embedding, log_parameters), batch)
    np.testing.assert_allclose(gradient, expected, rtol=2e-3, atol=1e-3)
