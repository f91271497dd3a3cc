"""Fitting the weights of the monotone member under sign constraints, by L-BFGS-B."""

import numpy as np
from scipy import optimize

from bttkm.data.dataset import Dataset
from bttkm.families.base import Family
from bttkm.members.monotone.model import Weights
from bttkm.typing import Array

UNIT_COUNT = 8
MAX_ITERATIONS = 300
HIDDEN_PRIOR_STD = 0.3
LINEAR_PRIOR_STD = 0.1  # of a step, in standard deviations of the noise
OUTPUT_PRIOR_STD = 0.5
INITIAL_OUTPUT = 0.2


def fit_weights(
    family: Family, dataset: Dataset, features: Array, signs: Array, rng: np.random.RandomState
) -> Weights:
    """Maximise the posterior density of the weights, starting near the additive model.

    ``features`` (rows, F) starts with a constant and the additive model's f. The weights of a
    feature have its entry of ``signs`` (F,), or any sign if that is 0.
    """
    feature_count = len(signs)
    means = np.append(0.0, features[:, 1:].mean(axis=0))
    centred = (features - means).astype(np.float32)
    total_weight = dataset.weights.sum()
    baseline_loss = family.compute_loss(dataset, features[np.newaxis, :, 1])
    noise_std = np.sqrt(baseline_loss) if family.has_dispersion else 2.0

    # One matrix holds the linear weights in its first column, and the output weights in a last row.
    prior_mean = np.zeros((feature_count + 1, UNIT_COUNT + 1))
    prior_mean[:2, 0] = means[1], 1.0
    prior_std = np.full_like(prior_mean, HIDDEN_PRIOR_STD)
    prior_std[:, 0] = LINEAR_PRIOR_STD * min(noise_std, 1.0)
    prior_std[:2] = 1.0
    prior_std[-1] = OUTPUT_PRIOR_STD
    row_signs = np.append(signs, 1.0)[:, np.newaxis] * np.ones(UNIT_COUNT + 1)

    def compute_objective(standardized: Array) -> tuple[float, Array]:
        matrix = prior_mean + prior_std * standardized.reshape(prior_mean.shape)
        projected = centred @ matrix[:-1].astype(np.float32)
        activations = np.tanh(projected[:, 1:])
        latent = (projected[:, 0] + activations @ matrix[-1, 1:])[np.newaxis]
        loss = family.compute_loss(dataset, latent)
        # With a dispersion, the likelihood is maximised over it.
        value = 0.5 * total_weight * (np.log(loss) if family.has_dispersion else loss)
        residuals = 0.5 * dataset.weights * family.compute_gradient(dataset.targets, latent)[0]
        residuals /= loss if family.has_dispersion else 1.0
        projected[:, 0] = 1.0
        projected[:, 1:] = (1.0 - activations**2) * matrix[-1, 1:].astype(np.float32)
        projected *= residuals.astype(np.float32)[:, np.newaxis]
        gradient = np.vstack([centred.T @ projected, np.append(0.0, residuals @ activations)])
        value += 0.5 * standardized @ standardized
        return value, (prior_std * gradient).ravel() + standardized

    start = 0.3 * rng.standard_normal(prior_mean.shape)
    start = np.where(row_signs == 0, start, row_signs * np.abs(start))
    start[:, 0] = 0.0
    start[-1, 1:] = INITIAL_OUTPUT * noise_std / OUTPUT_PRIOR_STD
    zero = -prior_mean / prior_std
    bounds = optimize.Bounds(
        np.where(row_signs > 0, zero, -np.inf).ravel(),
        np.where(row_signs < 0, zero, np.inf).ravel(),
    )
    options = {"maxiter": MAX_ITERATIONS}
    result = optimize.minimize(
        compute_objective, start.ravel(), jac=True, bounds=bounds, options=options
    )
    matrix = prior_mean + prior_std * result.x.reshape(prior_mean.shape)
    matrix[0] -= means @ matrix[:-1]
    return Weights(matrix[:-1, 0], matrix[:-1, 1:], matrix[-1, 1:])


def average_weights(fits: list[Weights]) -> Weights:
    """Return the weights whose function is the mean of those of ``fits``."""
    return Weights(
        linear=np.mean([fit.linear for fit in fits], axis=0),
        hidden=np.hstack([fit.hidden for fit in fits]),
        output=np.concatenate([fit.output for fit in fits]) / len(fits),
    )
