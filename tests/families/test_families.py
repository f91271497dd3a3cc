"""The contract of a `Family`, for every built-in one."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bttkm import InputError
from bttkm.data.dataset import Dataset
from bttkm.families.categorical import CategoricalFamily
from bttkm.families.gaussian import GaussianFamily
from bttkm.families.poisson import PoissonFamily

RNG = np.random.RandomState(0)
ROW_COUNT = 400
CASES = {
    "gaussian": (GaussianFamily, RNG.normal(50, 3, ROW_COUNT)),
    "poisson": (PoissonFamily, RNG.poisson(2, ROW_COUNT).astype(float)),
    "binary": (CategoricalFamily, RNG.choice(["no", "yes"], ROW_COUNT, p=[0.7, 0.3])),
    "multiclass": (CategoricalFamily, RNG.choice(3, ROW_COUNT, p=[0.2, 0.3, 0.5])),
}


def make_dataset(targets):
    weights = np.resize([0.5, 1.0, 2.0], len(targets))
    return Dataset(np.zeros((len(targets), 1)), ["number"], targets, weights)


@pytest.fixture(params=list(CASES))
def problem(request):
    family_class, targets = CASES[request.param]
    family = family_class.fit(make_dataset(targets))
    latent = np.random.RandomState(1).randn(family.output_count, ROW_COUNT)
    encoded = family.encode_dataset(make_dataset(targets))
    return SimpleNamespace(family=family, dataset=encoded, latent=latent)


def test_gradient_matches_finite_differences(problem):
    family = problem.family
    targets = problem.dataset.targets
    gradient = family.compute_gradient(targets, problem.latent)
    for output, step in enumerate(1e-6 * np.eye(family.output_count)[..., None]):
        above = family.compute_deviances(targets, problem.latent + step)
        below = family.compute_deviances(targets, problem.latent - step)
        assert_allclose((above - below) / 2e-6, gradient[output], atol=1e-6)


def test_intercept_minimizes_loss(problem):
    family = problem.family
    constant = family.intercept + np.zeros(ROW_COUNT)
    loss = family.compute_loss(problem.dataset, constant)
    for step in 0.05 * np.eye(family.output_count)[..., None]:
        assert family.compute_loss(problem.dataset, constant + step) > loss
        assert family.compute_loss(problem.dataset, constant - step) > loss


@pytest.mark.parametrize("name", ["gaussian", "poisson"])
def test_link_reproduces_weighted_mean_and_slope(name):
    family_class, targets = CASES[name]
    dataset = make_dataset(targets)
    family = family_class.fit(dataset)
    mean = np.average(targets, weights=dataset.weights)
    assert_allclose(family.link.compute_mean(family.intercept), mean)
    latent = np.linspace(-3.01, 6, 50)  # reaches the linear tail of the log link
    increments = family.link.compute_mean(latent + 1e-7) - family.link.compute_mean(latent)
    assert_allclose(increments / 1e-7, family.link.compute_slope(latent), rtol=1e-5)


def test_output_offset_turns_softmax_into_logistic():
    family = CategoricalFamily.fit(make_dataset(CASES["multiclass"][1]))
    latent = np.random.RandomState(1).randn(3, 10)
    logits = latent[1] + family.compute_output_offset(latent, 1)
    assert_allclose(1 / (1 + np.exp(-logits)), np.exp(latent[1]) / np.exp(latent).sum(axis=0))


def test_rejects_too_many_classes():
    with pytest.raises(InputError, match="400 classes"):
        CategoricalFamily.fit(make_dataset(np.arange(ROW_COUNT)))


def test_latent_target_weights_approximate_poisson_deviance():
    """A small target determines its logarithm less precisely than a large one."""
    dataset = make_dataset(np.geomspace(0.1, 100, 30))
    family = PoissonFamily.fit(dataset)
    encoded = family.encode_dataset(dataset)
    latent, weights = family.compute_latent_targets(encoded)
    deviances = family.compute_deviances(encoded.targets, latent[None] + 1e-3)
    assert_allclose(encoded.weights * deviances, weights * 1e-6, rtol=1e-2)
