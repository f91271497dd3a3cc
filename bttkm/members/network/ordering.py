"""Ordering a tensor train's inputs so that interacting inputs are adjacent.

A bond's rank must carry every interaction that crosses it, so a good order needs lower ranks.
"""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from bttkm.data.dataset import Dataset
from bttkm.inference.kernel.fitting import fit_kernel
from bttkm.inference.kernel.sensitivity import estimate_interactions
from bttkm.typing import Array

MAX_ORDERED_INPUTS = 150  # estimating the interactions is quadratic in the inputs
MAX_PROBE_ROWS = 2000
MIN_RELATIVE_STRENGTH = 1e-4  # weaker interactions count as absent


def estimate_dataset_interactions(dataset: Dataset, rng: np.random.RandomState) -> Array:
    """Return the interaction variance (D, D) of each pair of inputs, from a small kernel fit.

    ``dataset.targets`` is (outputs, rows). A table of over `MAX_ORDERED_INPUTS` inputs gets zeros.
    """
    if dataset.input_count > MAX_ORDERED_INPUTS:
        return np.zeros((dataset.input_count, dataset.input_count))
    generator = np.random.default_rng(rng.randint(2**31 - 1))
    sample = dataset.select_rows(generator.permutation(len(dataset))[:MAX_PROBE_ROWS])
    targets = sample.targets - sample.targets.mean(axis=1, keepdims=True)
    is_category = np.equal(sample.column_types, "category")
    no_folds = np.full(len(sample), -1)
    fit = fit_kernel(sample.inputs, is_category, targets, sample.weights, no_folds, generator)
    return estimate_interactions(fit.model, generator)


def order_inputs(interactions: Array, rng: np.random.RandomState | None = None) -> np.ndarray:
    """Return a permutation of the inputs that keeps the strong ``interactions`` (D, D) adjacent.

    It is the optimal leaf order of a clustering on ``−ln strength``. With ``rng``, each distance
    gets standard normal noise, so that the members of an ensemble differ in their weak pairs.
    """
    input_count = len(interactions)
    if input_count < 3 or not interactions.any():
        return np.arange(input_count) if rng is None else rng.permutation(input_count)
    strengths = squareform(interactions, checks=False) / interactions.max()
    distances = -np.log(strengths + MIN_RELATIVE_STRENGTH)
    if rng is not None:
        distances += rng.standard_normal(len(distances))
    linkage = hierarchy.linkage(distances - distances.min(), "average", optimal_ordering=True)
    return hierarchy.leaves_list(linkage)
