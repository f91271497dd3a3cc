"""The record of a sampled network in a model file."""

from bttkm.features.records import BASIS
from bttkm.inference.networks import NETWORKS
from bttkm.members.network.sampled import SampledCore, SampledNetwork
from bttkm.serialization import (
    FINITE,
    MATRIX,
    NONNEGATIVE_INTEGER,
    NONNEGATIVE_VECTOR,
    POSITIVE,
    VECTOR,
    ArrayOf,
    Constraint,
    ListOf,
    NamedInstance,
    Record,
)

SAMPLED_CORE = Record(
    SampledCore,
    Constraint(
        "mean_environments, effect_variances and feature_means match the shape of weights",
        lambda core: (
            core.mean_environments.shape == (len(core.weights), core.weights[0, ..., 0].size)
            and core.effect_variances.shape == core.weights.shape[:1]
            and core.feature_means.shape == core.weights.shape[-1:]
        ),
    ),
    input_index=NONNEGATIVE_INTEGER,
    basis=BASIS,
    weights=ArrayOf("f", (3, 4)),
    mean_environments=MATRIX,
    effect_variances=NONNEGATIVE_VECTOR,
    feature_means=VECTOR,
)
SAMPLED_NETWORK = Record(
    SampledNetwork,
    Constraint(
        "every core has the same number of draws",
        lambda member: all(len(core.weights) == member.draw_count for core in member.cores),
    ),
    network=NamedInstance(NETWORKS),
    cores=ListOf(SAMPLED_CORE),
    offset=FINITE,
    r_hat=POSITIVE,
    effective_sample_size=POSITIVE,
)
