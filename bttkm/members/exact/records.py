"""The record of an interpolating tensor train in a model file."""

from bttkm.members.exact.model import ExactTensorTrain
from bttkm.members.network.records import FITTED_NETWORK
from bttkm.serialization import (
    MATRIX_STACK,
    MATRIX_WITH_NAN,
    NONNEGATIVE_VECTOR,
    Constraint,
    Record,
)

MAX_POINT_COUNT = 20_000  # loading factorises a square matrix of this size

EXACT_TENSOR_TRAIN = Record(
    ExactTensorTrain,
    Constraint(
        f"len(noise) == len(inducing_points) <= {MAX_POINT_COUNT}",
        lambda member: len(member.noise) == len(member.inducing_points) <= MAX_POINT_COUNT,
    ),
    **FITTED_NETWORK.fields,
    inducing_points=MATRIX_WITH_NAN,
    covariances=MATRIX_STACK,
    noise=NONNEGATIVE_VECTOR,
)
