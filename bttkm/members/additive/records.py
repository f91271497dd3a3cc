"""The record of an additive model in a model file."""

from bttkm.features.records import BASIS, HAS_FEATURE_PER_LEVEL
from bttkm.members.additive.model import AdditiveModel, Effect
from bttkm.serialization import (
    FINITE,
    MATRIX,
    NONNEGATIVE_INTEGER,
    NONNEGATIVE_VECTOR,
    VECTOR,
    Constraint,
    ListOf,
    Record,
)

EFFECT = Record(
    Effect,
    HAS_FEATURE_PER_LEVEL,
    Constraint(
        "feature_means and the covariance have the length of mean",
        lambda effect: (
            len(effect.mean)
            == len(effect.feature_means)
            == len(effect.covariance_factor)
            == len(effect.covariance)
        ),
    ),
    input_index=NONNEGATIVE_INTEGER,
    basis=BASIS,
    mean=VECTOR,
    covariance_factor=MATRIX,
    std=VECTOR,
    feature_means=VECTOR,
)
ADDITIVE_MODEL = Record(
    AdditiveModel,
    effects=ListOf(EFFECT),
    offset=FINITE,
    offset_factor=VECTOR,
    variances=NONNEGATIVE_VECTOR,
)
