import numpy as np
import pytest

from bttkm.inference.kernel.fitting import fit_kernel


@pytest.fixture(scope="session")
def mixed_dataset():
    """Two numbers, a binary input, a constant, and categories of 3 and 40 levels, with NaNs."""
    rng = np.random.default_rng(0)
    row_count = 120
    table = np.column_stack(
        [
            rng.normal(size=row_count),
            rng.lognormal(size=row_count),
            rng.integers(2, size=row_count),
            np.ones(row_count),
            rng.integers(3, size=row_count),
            rng.integers(40, size=row_count),
        ]
    )
    signal = np.array([np.sin(2 * table[:, 0]) * table[:, 4], np.log(table[:, 1]) * table[:, 2]])
    table[:10, 1] = np.nan
    table[5:15, 4:] = np.nan
    return {
        "table": table,
        "is_category": np.arange(6) >= 4,
        "tuning_targets": signal + 0.3 * rng.normal(size=signal.shape),
        "weights": rng.uniform(0.5, 2.0, row_count),
        "folds": np.arange(row_count) % 4 - 1,
    }


@pytest.fixture(scope="session")
def mixed_fit(mixed_dataset):
    return fit_kernel(**mixed_dataset, rng=np.random.default_rng(0))
