"""Sobol indices, Shapley values and partial dependence, computed from their definitions."""

from itertools import combinations, product
from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd


class SobolIndices(NamedTuple):
    first: np.ndarray
    total: np.ndarray
    pairs: dict


def compute_sobol_indices(predict, levels):
    """Return the indices of ``predict``, with each input uniform over its entry of ``levels``."""
    names = list(levels)
    values = predict(pd.DataFrame(product(*levels.values()), columns=names))
    values = values.reshape([len(input_levels) for input_levels in levels.values()])
    inputs = set(range(len(names)))

    def compute_closed_index(*subset):
        return values.mean(axis=tuple(inputs - set(subset))).var() / values.var()

    first = np.array([compute_closed_index(j) for j in inputs])
    total = np.array([1 - compute_closed_index(*inputs - {j}) for j in inputs])
    pairs = {
        (names[i], names[j]): compute_closed_index(i, j) - first[i] - first[j]
        for i, j in combinations(inputs, 2)
    }
    return SobolIndices(first, total, pairs)


def compute_shapley_values(predict, X, background):
    """Return the values (rows, inputs, ...), from the mean prediction of every coalition."""
    input_count = X.shape[1]
    rows = X.loc[X.index.repeat(len(background))].reset_index(drop=True)
    background_rows = pd.concat([background] * len(X), ignore_index=True)
    means = {}
    for mask in product([False, True], repeat=input_count):
        predictions = predict(background_rows.assign(**rows.loc[:, list(mask)]))
        shape = (len(X), len(background), *predictions.shape[1:])
        means[mask] = predictions.reshape(shape).mean(axis=1)
    values = [
        sum(
            (means[*mask[:j], True, *mask[j + 1 :]] - mean) / comb(input_count - 1, sum(mask))
            for mask, mean in means.items()
            if not mask[j]
        )
        for j in range(input_count)
    ]
    return np.stack(values, axis=1) / input_count


def compute_partial_dependence(predict, X, settings):
    """Return the mean prediction over ``X``, with inputs set as in each row of ``settings``."""
    return np.array([predict(X.assign(**row)).mean() for row in settings.to_dict("records")])
