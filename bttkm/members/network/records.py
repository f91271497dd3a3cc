"""The records of a tensor network and of its cores' posteriors in a model file."""

from bttkm.features.records import BASIS, HAS_FEATURE_PER_LEVEL
from bttkm.inference.cores.full import FittedFull
from bttkm.inference.cores.isotropic import IsotropicCore
from bttkm.inference.cores.levels import FittedLevels
from bttkm.inference.cores.slices import FittedSlices
from bttkm.inference.networks import NETWORKS
from bttkm.members.network.model import FittedNetwork, InputCore
from bttkm.serialization import (
    FINITE,
    MATRIX,
    MATRIX_STACK,
    NONNEGATIVE,
    NONNEGATIVE_INTEGER,
    VECTOR,
    ArrayOf,
    Constraint,
    ListOf,
    NamedInstance,
    Record,
    TaggedUnion,
)

CORE_WEIGHTS = ArrayOf("f", (2, 3))  # (R, R', M) in a tensor train, and (R, M) in CP

FULL_CORE = Record(
    FittedFull,
    Constraint(
        "covariance_factor has one row per entry of mean",
        lambda core: len(core.covariance_factor) == core.mean.size,
    ),
    mean=CORE_WEIGHTS,
    covariance_factor=MATRIX,
)
SLICE_CORE = Record(
    FittedSlices,
    Constraint(
        "covariance_factors has one square matrix per slice of mean",
        lambda core: (
            core.covariance_factors.shape == (core.mean.shape[-1], *[core.mean[..., 0].size] * 2)
        ),
    ),
    mean=CORE_WEIGHTS,
    covariance_factors=MATRIX_STACK,
)
ISOTROPIC_CORE = Record(
    IsotropicCore,
    Constraint(
        "std has one entry per feature", lambda core: core.std.shape == core.mean.shape[-1:]
    ),
    mean=CORE_WEIGHTS,
    std=VECTOR,
)
LEVEL_CORE = Record(
    FittedLevels,
    Constraint(
        "shared is one slice with the ranks of loading",
        lambda core: core.shared.mean.shape == (*core.loading.shape[:-1], 1),
    ),
    Constraint(
        "covariance_factors has one square matrix per row of effects",
        lambda core: core.covariance_factors.shape == (*core.effects.shape, core.loading.shape[-1]),
    ),
    shared=SLICE_CORE,
    loading=CORE_WEIGHTS,
    effects=MATRIX,
    covariance_factors=MATRIX_STACK,
)
CORE = TaggedUnion(full=FULL_CORE, slices=SLICE_CORE, isotropic=ISOTROPIC_CORE, levels=LEVEL_CORE)

INPUT_CORE = Record(
    InputCore,
    HAS_FEATURE_PER_LEVEL,
    Constraint(
        "mean_environment and feature_means match the shape of core",
        lambda term: term.slopes.shape == term.feature_means.shape == term.core.mean.shape[-1:],
    ),
    input_index=NONNEGATIVE_INTEGER,
    basis=BASIS,
    core=CORE,
    mean_environment=VECTOR,
    feature_means=VECTOR,
    effect_variance=NONNEGATIVE,
)
FITTED_NETWORK = Record(
    FittedNetwork, network=NamedInstance(NETWORKS), cores=ListOf(INPUT_CORE), offset=FINITE
)
