"""The record of a kernel member in a model file."""

import numpy as np

from bttkm.inference.kernel.covariance import DECAY_RATES, Covariance
from bttkm.inference.kernel.embedding import Embedding
from bttkm.inference.kernel.model import KernelModel
from bttkm.members.kernel.model import KernelMember
from bttkm.members.kernel.projection import ProjectedKernelMember, Projection
from bttkm.serialization import (
    FINITE,
    INDICES,
    MASK,
    MATRIX,
    MATRIX_WITH_NAN,
    NONNEGATIVE,
    NONNEGATIVE_INTEGER,
    NONNEGATIVE_VECTOR,
    POSITIVE,
    VECTOR,
    ArrayOf,
    Constraint,
    Record,
    Shared,
)

LEVELS = ArrayOf("i", (1,), "between -2 and 1e8", lambda levels: (levels >= -2) & (levels < 1e8))

EMBEDDING = Record(
    Embedding,
    Constraint(
        "ramp_counts <= knot_counts <= the number of knots",
        lambda embedding: np.all(
            (embedding.ramp_counts <= embedding.knot_counts)
            & (embedding.knot_counts <= embedding.knots.shape[1])
        ),
    ),
    centers=VECTOR,
    scales=ArrayOf("f", (1,), "finite and > 0", lambda scales: (scales > 0) & (scales < np.inf)),
    numeric_inputs=INDICES,
    has_missing=MASK,
    ramp_counts=INDICES,
    knot_counts=INDICES,
    knots=MATRIX,
    knot_ranks=MATRIX,
    one_hot_inputs=INDICES,
    one_hot_levels=LEVELS,
    equality_inputs=INDICES,
    equality_level_counts=LEVELS,
)
COVARIANCE = Record(
    Covariance,
    Constraint(
        "block_weights has one entry per block, and amplitudes one per scale",
        lambda covariance: (
            len(covariance.block_weights) == len(covariance.embedding.layout.block_inputs)
            and len(covariance.amplitudes) == len(DECAY_RATES)
        ),
    ),
    embedding=EMBEDDING,
    block_weights=NONNEGATIVE_VECTOR,
    amplitudes=NONNEGATIVE_VECTOR,
    noise_variance=POSITIVE,
    group_variance=NONNEGATIVE,
)
KERNEL_MODEL = Record(
    KernelModel,
    Constraint(
        "coefficients and point_weights have one entry per inducing point",
        lambda model: (
            len(model.inducing_points) == model.coefficients.shape[1] == len(model.point_weights)
        ),
    ),
    covariance=COVARIANCE,
    inducing_points=MATRIX_WITH_NAN,
    coefficients=MATRIX,
    point_weights=NONNEGATIVE_VECTOR,
)
PROJECTION = Record(
    Projection,
    Constraint(
        "centers, scales and loadings have one entry per input",
        lambda projection: (
            len(projection.input_indices)
            == len(projection.centers)
            == len(projection.scales)
            == len(projection.loadings)
        ),
    ),
    input_indices=INDICES,
    centers=VECTOR,
    scales=NONNEGATIVE_VECTOR,
    loadings=MATRIX,
)
KERNEL_MEMBER = Record(
    KernelMember,
    Constraint(
        "input_variances has one entry per input",
        lambda member: len(member.input_variances) == member.model.inducing_points.shape[1],
    ),
    model=Shared(KERNEL_MODEL),
    output=NONNEGATIVE_INTEGER,
    offset=FINITE,
    input_variances=NONNEGATIVE_VECTOR,
)
PROJECTED_KERNEL_MEMBER = Record(
    ProjectedKernelMember, projection=Shared(PROJECTION), member=KERNEL_MEMBER
)
