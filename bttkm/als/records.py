"""The records of Bayesian ALS's models in a model file. Importing this module registers them."""

import numpy as np

from bttkm.als.completion.noise import SeparableNoise
from bttkm.als.completion.observations import Measurements, ObservationPattern
from bttkm.als.completion.posterior import CompletionPosterior
from bttkm.als.core import CorePosterior
from bttkm.als.misfit import SampleSketch
from bttkm.als.posterior import TensorPosterior
from bttkm.model.records import MODEL
from bttkm.serialization import (
    INDICES,
    MATRIX_STACK,
    NONNEGATIVE,
    NONNEGATIVE_INTEGER,
    NONNEGATIVE_VECTOR,
    POSITIVE,
    VECTOR,
    ArrayOf,
    Constraint,
    Field,
    ListOf,
    Nullable,
    Record,
    TrainingData,
    TupleOf,
)

POSITIVE_VECTOR = ArrayOf(
    "f", (1,), "finite and > 0", lambda array: np.isfinite(array) & (array > 0)
)

CORE_POSTERIOR = Record(
    CorePosterior,
    Constraint("the precision is positive definite", CorePosterior.has_valid_precision),
    mean=MATRIX_STACK,
    precision=ArrayOf("f", (6,)),
)
SAMPLE_SKETCH = Record(
    SampleSketch,
    mean=VECTOR,
    weight=POSITIVE,
    scatter=NONNEGATIVE,
    count=NONNEGATIVE_INTEGER,
    min_parameter_count=Field(NONNEGATIVE, has_default=True),
)
TENSOR_POSTERIOR = Record(
    TensorPosterior,
    Constraint("the cores' shapes are consistent", TensorPosterior.has_consistent_shapes),
    cores=ListOf(CORE_POSTERIOR),
    noise_variance=POSITIVE,
    samples=Field(NONNEGATIVE_INTEGER, attribute="sample_count"),
    sketch=Field(Nullable(SAMPLE_SKETCH), has_default=True),
)

OBSERVATION_PATTERN = Record(
    ObservationPattern,
    Constraint("the indices increase within the shape", ObservationPattern.has_consistent_shapes),
    shape=TupleOf(NONNEGATIVE_INTEGER, min_length=2),
    flat_indices=INDICES,
    weights=POSITIVE_VECTOR,
)
MEASUREMENTS = Record(Measurements, values=VECTOR, counts=INDICES, scatter=NONNEGATIVE_VECTOR)
COMPLETION_POSTERIOR = Record(
    CompletionPosterior,
    Constraint("the shapes are consistent", CompletionPosterior.has_consistent_shapes),
    means=ListOf(MATRIX_STACK),
    noise=Record(SeparableNoise, variance=POSITIVE, factors=ListOf(POSITIVE_VECTOR)),
    variance_scale=POSITIVE,
    pattern=OBSERVATION_PATTERN,
    measurements=TrainingData(MEASUREMENTS),
    sample_count=NONNEGATIVE_INTEGER,
)

MODEL.register_record("tensor", TENSOR_POSTERIOR)
MODEL.register_record("completion", COMPLETION_POSTERIOR)
