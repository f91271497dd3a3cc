"""The families that `AutoBTTKMRegressor` compares for each value of its parameter ``target``."""

from bttkm.families.base import RegressionFamily
from bttkm.families.gaussian import GaussianFamily
from bttkm.families.poisson import PoissonFamily

FAMILIES: dict[str, list[type[RegressionFamily]]] = {}


def register_family(family: type[RegressionFamily], *target_types: str) -> None:
    """Add ``family`` to the candidates of each of ``target_types``, which may be new names."""
    for target_type in target_types:
        FAMILIES.setdefault(target_type, []).append(family)


register_family(GaussianFamily, "real", "positive", "count")
register_family(PoissonFamily, "positive", "count")
