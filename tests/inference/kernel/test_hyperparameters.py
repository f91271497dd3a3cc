import numpy as np
from scipy.stats import multivariate_normal

from bttkm.inference.kernel.hyperparameters import fit_covariance
from bttkm.inference.kernel.marginal_likelihood import pack_parameters
from bttkm.inference.kernel.settings import KernelSettings


def fit_in_large_units(dataset, settings, initial=None):
    """Fit to targets and weights that are far from 1, so that a wrong unit shows."""
    return fit_covariance(
        dataset["table"],
        dataset["is_category"],
        100.0 * dataset["tuning_targets"],
        7.0 * dataset["weights"],
        np.random.default_rng(0),
        initial=initial,
        settings=settings,
    )


def test_continued_fit_starts_from_initial_covariance(mixed_dataset):
    initial = fit_in_large_units(mixed_dataset, KernelSettings(step_count=5))
    continued = fit_in_large_units(mixed_dataset, KernelSettings(learning_rate=0.0), initial)
    assert continued.embedding is initial.embedding
    np.testing.assert_allclose(pack_parameters(continued), pack_parameters(initial))


def test_refinement_raises_marginal_likelihood(mixed_dataset):
    def compute_log_likelihood(covariance):
        matrix = covariance.compute_matrix(mixed_dataset["table"], mixed_dataset["table"])
        matrix += np.diag(covariance.noise_variance / (7.0 * mixed_dataset["weights"]))
        return multivariate_normal(cov=matrix).logpdf(100.0 * mixed_dataset["tuning_targets"]).sum()

    settings = KernelSettings(step_count=8, batch_size=60)
    initial = fit_in_large_units(mixed_dataset, settings)
    refined = fit_in_large_units(mixed_dataset, settings.to_refinement(), initial)
    assert compute_log_likelihood(refined) > compute_log_likelihood(initial) + 1.0
