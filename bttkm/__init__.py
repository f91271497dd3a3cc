"""Bayesian tensor-network kernel machines.

The public names are imported on first use, so that ``--help`` and worker processes start quickly.
"""

lazy from importlib.metadata import version as _get_version

from bttkm.errors import InputError
lazy from bttkm.als.estimator import BayesianALS
lazy from bttkm.estimators.auto import AutoBTTKMClassifier, AutoBTTKMRegressor
lazy from bttkm.estimators.loading import load
lazy from bttkm.estimators.single import (
    BTNClassifier,
    BTNRegressor,
    BTTKMClassifier,
    BTTKMRegressor,
)
lazy from bttkm.plotting.figures import plot_report, plot_surface

__all__ = [
    "AutoBTTKMClassifier",
    "AutoBTTKMRegressor",
    "BTNClassifier",
    "BTNRegressor",
    "BTTKMClassifier",
    "BTTKMRegressor",
    "BayesianALS",
    "InputError",
    "load",
    "plot_report",
    "plot_surface",
]


def __getattr__(name: str) -> str:
    if name == "__version__":
        return _get_version("bttkm")
    raise AttributeError(f"module 'bttkm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
