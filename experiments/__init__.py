"""The experiments behind ``bttkm-run``: a config goes in, tables and figures come out."""

from typing import Any

lazy from .runner.grid import make_entry
lazy from .runner.models import copy_with_seed
lazy from .runner.splits import compose_pair_settings


def runner_model(dataset: str = "concrete", model: str = "bttkm", seed: int = 0) -> Any:
    """Return the unfitted estimator that ``bttkm-run`` fits on split ``seed`` of ``dataset``.

    Examples
    --------
    >>> model = runner_model("yacht")
    >>> model.R_max, model.a0, model.basis
    (5, 5.0, 'power')
    """
    entry = make_entry(compose_pair_settings(dataset, model))
    return copy_with_seed(entry.estimator, seed)
