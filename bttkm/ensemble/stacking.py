"""Stacking: the weights of the candidates' predictions that minimise the out-of-fold loss."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from bttkm.data.dataset import Dataset
from bttkm.families.base import Family
from bttkm.typing import Array

MAX_WEIGHT = 20.0  # a kernel fit to class indicators needs a large weight to act as a logit


class Stack(NamedTuple):
    """One weight for each prediction, the f (outputs, rows) that they give, and its loss."""

    weights: Array
    latent: Array
    loss: float


def fit_stack(family: Family, dataset: Dataset, latents: Array, optimism: Array) -> Stack:
    """Find non-negative weights w for ``f = intercept + Σ w (latents − intercept)``.

    ``latents`` is (n, outputs, rows). The weights minimise, in nats,
    ``NLL(w) + ‖w − 1/n‖² + optimism @ w / Σ w``, where ``optimism`` (n,) is the amount by which
    each prediction's out-of-fold NLL is too low.
    """
    count = len(latents)
    centred = latents - family.intercept
    total_weight = dataset.weights.sum()
    single_losses = np.array([family.compute_loss(dataset, latent) for latent in latents])
    dispersion = single_losses.min() if family.has_dispersion else 1.0
    row_scales = dataset.weights / (2.0 * dispersion)
    # Optimising the step from the best single prediction, in units of its effect on the loss,
    # keeps the problem well scaled when the residuals are tiny.
    start = np.eye(count)[single_losses.argmin()]
    hessian = np.tensordot(centred * row_scales, centred, ([1, 2], [1, 2])) + np.eye(count)
    units = 1.0 / np.sqrt(hessian.diagonal() / total_weight)

    def compute_objective(steps: Array) -> tuple[float, Array]:
        weights = start + units * steps
        latent = family.intercept + np.tensordot(weights, centred, 1)
        weight_sum = weights.sum() + 1e-9
        mean_optimism = optimism @ weights / weight_sum
        deviations = weights - 1.0 / count
        value = row_scales @ family.compute_deviances(dataset.targets, latent)
        value += deviations @ deviations + mean_optimism
        row_gradients = family.compute_gradient(dataset.targets, latent) * row_scales
        gradient = np.tensordot(centred, row_gradients, 2)
        gradient += 2.0 * deviations + (optimism - mean_optimism) / weight_sum
        return value / total_weight, units * gradient / total_weight

    bounds = optimize.Bounds(-start / units, (MAX_WEIGHT - start) / units)
    steps = optimize.minimize(
        compute_objective, np.zeros(count), jac=True, method="L-BFGS-B", bounds=bounds
    ).x
    weights = np.where(steps > bounds.lb, start + units * steps, 0.0).clip(0.0)
    latent = family.intercept + np.tensordot(weights, centred, 1)
    return Stack(weights, latent, family.compute_loss(dataset, latent))
