"""Synthetic data for the experiments that need no benchmark set."""

import numpy as np

from bttkm.features.function_sets import Powers
from bttkm.inference.column import Column, Features
from bttkm.typing import Array


def make_power_columns(X: Array, feature_count: int, offset: float = 0.0) -> list[Column]:
    """Return the thesis's unit-norm powers of each unscaled input, with one value for each row."""
    powers = Powers(0.0, 1.0, feature_count + 1)
    codes = np.arange(len(X))
    return [
        Column(Features.from_values(powers.compute_functions(x)[:, 1:] + offset), codes)
        for x in X.T
    ]


def make_smooth_table(row_count: int, input_count: int, seed: int) -> tuple[Array, Array]:
    """Return normal inputs, and a smooth function of the first ten with noise of std 0.2."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((row_count, input_count))
    x = X[:, np.arange(10) % input_count].T
    ridge = np.tanh(0.5 * x[:4].sum(axis=0))
    signal = 2.0 * ridge + np.cos(x[4]) * x[5] + np.logaddexp(x[6], x[7]) + 0.3 * x[8] * x[9]
    return X, signal + 0.2 * rng.standard_normal(row_count)
