import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit

from bttkm.data.dataset import Dataset
from bttkm.ensemble.stacking import fit_stack
from bttkm.families.categorical import CategoricalFamily
from bttkm.families.gaussian import GaussianFamily

RNG = np.random.RandomState(0)
SIGNAL, FIRST_ERROR, SECOND_ERROR, NOISE = RNG.randn(4, 2600)


def compute_stack_weights(family_class, targets, predictions, optimism=0.0):
    dataset = Dataset(np.zeros((len(targets), 1)), ["number"], targets, np.ones(len(targets)))
    family = family_class.fit(dataset)
    latents = np.array(predictions)[:, None]
    optimism = np.broadcast_to(optimism, len(latents))
    return fit_stack(family, family.encode_dataset(dataset), latents, optimism).weights


def test_weights_are_proportional_to_precision():
    predictions = [SIGNAL + 0.1 * FIRST_ERROR, SIGNAL + 0.2 * SECOND_ERROR, NOISE]
    weights = compute_stack_weights(GaussianFamily, SIGNAL, predictions)
    assert_allclose(weights, [0.8, 0.2, 0], atol=0.03)


def test_weight_calibrates_logits():
    labels = np.random.RandomState(1).rand(2600) < expit(2 * SIGNAL)
    assert_allclose(compute_stack_weights(CategoricalFamily, labels, [SIGNAL]), 2.0, atol=0.2)


def test_weight_is_regularized_on_separable_labels():
    assert compute_stack_weights(CategoricalFamily, SIGNAL[:50] > 0, [SIGNAL[:50]])[0] < 10


def test_optimism_shifts_weight_to_other_prediction():
    targets = (SIGNAL + NOISE) / np.sqrt(2)
    predictions = [SIGNAL / np.sqrt(2)] * 2
    first, second = compute_stack_weights(GaussianFamily, targets, predictions, [5.0, 0.0])
    assert first < 0.5 * second
