"""Validation of the tensors, ranks and priors that `BayesianALS` receives."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_array

from bttkm.als.core import CorePosterior
from bttkm.als.train_algebra import TensorTrain, clip_ranks, get_tensor_shape
from bttkm.errors import InputError, convert_value_errors
from bttkm.inference.gaussian import NumericalError
from bttkm.parameters import (
    BOOLEAN,
    FRACTION,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    Constraint,
    require_choice,
    require_integer,
)
from bttkm.resources import get_available_memory
from bttkm.typing import Array

MAX_DECIMAL_EXPONENT = 60  # a precision holds squared entries divided by the noise variance

_SEQUENCE = Constraint(
    "a list",
    lambda value: (
        isinstance(value, Sequence | np.ndarray)
        and np.iterable(value)
        and not isinstance(value, str)
    ),
)
_SEED = Constraint(
    "a whole number from 0 up to 2**32, or a RandomState",
    lambda value: (
        isinstance(value, np.random.RandomState)
        or (isinstance(value, Integral) and 0 <= int(value) < 2**32)
    ),
)
PARAMETER_CONSTRAINTS = {
    "ranks": require_integer(1) | _SEQUENCE | NONE,
    "rank_tol": FRACTION | NONE,
    "noise_variance": POSITIVE | NONE,
    "prior_mean": _SEQUENCE | NONE,
    "prior_covariance": POSITIVE | require_choice(np.inf) | _SEQUENCE | NONE,
    "orthogonalize": BOOLEAN,
    "max_iter": require_integer(1),
    "tol": NON_NEGATIVE,
    "n_draws": require_integer(1),
    "random_state": _SEED | NONE,
}


def validate_tensor(tensor: Any) -> Array:
    """Return ``tensor`` as a float64 array of two or more axes, with NaN at each missing entry.

    An entry is missing if it is NaN or masked. At least one entry must be observed.
    """
    array = _to_float_array(tensor, "tensor", allow_missing=True)
    if array.ndim < 2 or array.size == 0:
        raise InputError(
            f"tensor must have two or more axes, none empty, but has shape {array.shape}"
        )
    max_magnitude = max(np.fmax.reduce(array, axis=None), -np.fmin.reduce(array, axis=None))
    if np.isnan(max_magnitude):
        raise InputError(f"tensor has no observed entry: all {array.size:,} are NaN or masked")
    if max_magnitude and abs(np.log10(max_magnitude)) > MAX_DECIMAL_EXPONENT:
        raise InputError(
            f"tensor's largest entry is {max_magnitude:.1e}: rescale it to between "
            f"1e-{MAX_DECIMAL_EXPONENT} and 1e{MAX_DECIMAL_EXPONENT}"
        )
    return array


def validate_ranks(ranks: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return D + 1 feasible ranks from a maximum rank, or a list with or without the outer 1s."""
    bond_count = len(shape) - 1
    if isinstance(ranks, Integral):
        return clip_ranks(shape, [1, *[int(ranks)] * bond_count, 1])
    all_ranks = (1, *ranks, 1) if len(ranks) == bond_count else tuple(ranks)
    are_positive = all(isinstance(rank, Integral) and int(rank) >= 1 for rank in all_ranks)
    has_valid_length = len(all_ranks) == bond_count + 2
    if not (are_positive and has_valid_length and all_ranks[0] == all_ranks[-1] == 1):
        raise InputError(
            f"ranks must be {bond_count} positive integers for a tensor of shape {shape}, "
            f"with or without a 1 at each end, not {ranks}"
        )
    all_ranks = tuple(map(int, all_ranks))
    clipped_ranks = clip_ranks(shape, all_ranks)
    if clipped_ranks != all_ranks:
        raise InputError(
            f"ranks {all_ranks} are impossible for a tensor of shape {shape}: no rank can exceed "
            f"its neighbour times the size of the axis between them. "
            f"The nearest are {clipped_ranks}"
        )
    return all_ranks


def validate_prior_mean(prior_mean: Any, shape: tuple[int, ...]) -> TensorTrain:
    """Return a copy of ``prior_mean``, which must be a finite tensor train of this ``shape``."""
    cores = [
        _to_float_array(core, f"prior_mean[{index}]").copy()
        for index, core in enumerate(prior_mean)
    ]
    core_shapes = [core.shape for core in cores]
    if any(core.ndim != 3 for core in cores) or get_tensor_shape(cores) != shape:
        raise InputError(
            "prior_mean must hold one (rank, size, rank) core for each axis of a tensor of shape "
            f"{shape}, but its cores have shapes {core_shapes}"
        )
    left_ranks, _, right_ranks = zip(*core_shapes, strict=True)
    if (1, *right_ranks) != (*left_ranks, 1):
        raise InputError(
            "adjacent cores of prior_mean must agree on their rank, and the outer ranks must be 1, "
            f"but its cores have shapes {core_shapes}"
        )
    return cores


def split_prior_covariance(prior_covariance: Any, core_count: int) -> list[Any]:
    """Return the item of ``prior_covariance`` for each core: a variance, a matrix or None."""
    if prior_covariance is None or np.isscalar(prior_covariance):
        return [prior_covariance] * core_count
    if len(prior_covariance) != core_count:
        raise InputError(
            "prior_covariance must be one number, or a number or matrix for each of the "
            f"{core_count} cores, but it has {len(prior_covariance)} entries"
        )
    return list(prior_covariance)


def build_core_prior(mean: Array, covariance: Any, core_index: int) -> CorePosterior:
    """Validate ``covariance``, a variance or a matrix, and build the prior with this ``mean``."""
    name = f"prior_covariance of core {core_index}"
    if np.ndim(covariance) == 0:
        if not (isinstance(np.asarray(covariance).item(), Real) and covariance > 0):
            raise InputError(f"{name} must be positive, not {covariance}")
        return CorePosterior.from_variance(mean, float(covariance))
    matrix = _to_float_array(covariance, name)
    expected_shape = (mean.size, mean.size)
    if matrix.shape != expected_shape:
        raise InputError(
            f"{name} must be a number or have shape {expected_shape}, not {matrix.shape}"
        )
    if np.abs(matrix - matrix.T).max() > 1e-6 * np.abs(matrix).max():
        raise InputError(f"{name} is not symmetric")
    try:
        return CorePosterior.from_covariance(mean, matrix)
    except NumericalError as error:
        raise InputError(f"{name} is not positive definite") from error


def check_float_count(float_count: int, description: str, remedy: str) -> None:
    """Raise `InputError` if ``float_count`` float64 values exceed the available memory."""
    required_bytes = 8 * float_count
    available_bytes = get_available_memory()
    if required_bytes > available_bytes:
        raise InputError(
            f"{description} would take about {required_bytes / 1e9:,.1f} GB of memory, and "
            f"{available_bytes / 1e9:,.1f} GB is free: {remedy}"
        )


@convert_value_errors()
def _to_float_array(values: Any, name: str, *, allow_missing: bool = False) -> Array:
    """Convert real, finite ``values`` to float64. If ``allow_missing``, masked ones become NaN."""
    if np.iscomplexobj(values):
        raise InputError(f"{name} is complex, but must be real")
    masked_values = np.ma.asarray(values)  # this also collects the masks of a list of masked arrays
    if np.ma.is_masked(masked_values):
        if not allow_missing:
            raise InputError(f"{name} has masked entries, but every entry must be given")
        values = np.where(masked_values.mask, np.nan, masked_values.data)
    return check_array(
        values,
        dtype=np.float64,
        order="C",
        ensure_all_finite="allow-nan" if allow_missing else True,
        ensure_2d=False,
        allow_nd=True,
        ensure_min_samples=0,
        ensure_min_features=0,
        input_name=name,
    )
