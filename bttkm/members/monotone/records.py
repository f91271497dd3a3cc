"""The record of a monotone interaction member in a model file."""

from bttkm.members.additive.records import ADDITIVE_MODEL
from bttkm.members.monotone.model import MonotoneInteractionModel, Ramps, Weights
from bttkm.serialization import (
    BOOLEAN,
    MATRIX,
    NONNEGATIVE_INTEGER,
    NONNEGATIVE_VECTOR,
    SORTED_VECTOR,
    VECTOR,
    ListOf,
    Record,
)

RAMPS = Record(Ramps, input_index=NONNEGATIVE_INTEGER, knots=SORTED_VECTOR, is_category=BOOLEAN)
MONOTONE_INTERACTION_MODEL = Record(
    MonotoneInteractionModel,
    baseline=ADDITIVE_MODEL,
    ramps=ListOf(RAMPS, min_length=0),
    weights=Record(Weights, linear=VECTOR, hidden=MATRIX, output=NONNEGATIVE_VECTOR),
)
