"""Fitting a kernel model in one call: hyperparameters, inducing points, and the solve."""

import numpy as np

from bttkm.inference.kernel.hyperparameters import fit_covariance
from bttkm.inference.kernel.inducing_points import choose_inducing_count, select_inducing_points
from bttkm.inference.kernel.settings import DEFAULT_SETTINGS, KernelSettings
from bttkm.inference.kernel.solver import KernelFit, solve_kernel
from bttkm.typing import Array


def fit_kernel(
    table: Array,
    is_category: Array,
    tuning_targets: Array,
    weights: Array,
    folds: Array,
    rng: np.random.Generator,
    *,
    targets: Array | None = None,
    groups: Array | None = None,
    input_variances: Array | None = None,
    priorities: Array | None = None,
    inducing_factor: float = 32.0,
    settings: KernelSettings = DEFAULT_SETTINGS,
) -> KernelFit:
    """Fit hyperparameters to ``tuning_targets`` (outputs, rows), and then solve for ``targets``.

    ``targets`` defaults to ``tuning_targets``; `solve_kernel` describes its shapes and ``folds``.
    The ``inducing_factor · √rows`` inducing points
    are denser where ``priorities`` (rows,) is large; pass the absolute out-of-fold
    residuals of a simpler model. `fit_covariance` describes the other parameters.
    """
    targets = tuning_targets if targets is None else targets
    priorities = np.ones(len(table)) if priorities is None else priorities
    covariance = fit_covariance(
        table,
        is_category,
        tuning_targets,
        weights,
        rng,
        groups=groups,
        input_variances=input_variances,
        settings=settings,
    )
    row_count = int(np.count_nonzero(weights))
    count = choose_inducing_count(row_count, table.shape[1], targets.shape[-2], inducing_factor)
    inducing_points = select_inducing_points(
        covariance, table, is_category, weights, priorities, count, rng
    )
    return solve_kernel(covariance, inducing_points, table, targets, weights, folds, groups)
