"""Writing and reading the state of an estimator. Reading a file executes none of its bytes."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bttkm.errors import InputError
from bttkm.features.function_sets import Custom
from bttkm.resources import limit_blas_threads
from bttkm.serialization import ArrayStore
from bttkm.storage.archive import CORRUPTION_ERRORS, Archive, read_archive, write_archive
from bttkm.storage.migrations import upgrade_archive
from bttkm.storage.migrations.legacy_models import remove_training_rows
from bttkm.storage.records import ESTIMATOR_STATE, EstimatorState
from bttkm.storage.validation import validate_state

VERSION = 3
ENVELOPE_KEYS = ("version", "shared", "basis")  # the header's keys beside `ESTIMATOR_STATE`
BASIS_SAMPLE_POINTS = np.array([0.0, 0.1])  # in standard deviations from an input's mean


def save(
    estimator: Any, path: str | os.PathLike[str], *, include_training_data: bool = False
) -> None:
    """Write a fitted ``estimator`` to exactly ``path``, which keeps its old content on failure.

    Values that describe single training rows are written only with ``include_training_data``.
    """
    check_is_fitted(estimator)
    state = _extract_state(estimator)
    if state.schema and not include_training_data:
        state = state._replace(model=remove_training_rows(state.model, state.schema))
    basis = state.parameters.get("basis")
    store = ArrayStore(
        basis_function=basis if callable(basis) else None,
        include_training_data=include_training_data,
    )
    header = {"version": VERSION, **ESTIMATOR_STATE.encode_value(state, store)}
    header["shared"] = store.shared_records
    header["basis"] = None
    if callable(basis):
        name = getattr(basis, "__name__", type(basis).__name__)
        header["basis"] = {"name": name, "sample": _sample_custom_basis(store).tolist()}
    write_archive(Archive(header, store.concatenate_arrays()), path)


def read_state(path: Path, basis: Callable[..., Any] | None) -> EstimatorState:
    """Read, upgrade and validate the model file at ``path``.

    ``basis`` is the user's basis function, if the model has one. Raise `InputError` if the file is
    damaged, foreign or newer, or if ``basis`` is not the model's.
    """
    archive = read_archive(path)
    if archive.header["version"] > VERSION:
        raise InputError(
            f"{path} is in model format {archive.header['version']}, which is newer than the "
            f"{VERSION} that this bttkm reads. Upgrade bttkm."
        )
    stored_basis = archive.header.get("basis")
    if stored_basis and not callable(basis):
        raise InputError(
            f"{path} was fitted with a basis function of your own, {stored_basis['name']}. "
            "Open it from Python, with load(path, basis=that_function)."
        )
    if not stored_basis and basis is not None:
        raise InputError(f"{path} was fitted with a built-in basis, so leave out basis=.")
    with convert_corruption_errors(path), limit_blas_threads(), np.errstate(all="ignore"):
        header, arrays = upgrade_archive(archive, basis)
        store = ArrayStore(arrays, header["shared"], basis_function=basis)
        record = {key: value for key, value in header.items() if key not in ENVELOPE_KEYS}
        state = ESTIMATOR_STATE.decode_value(record, store)
        if not stored_basis or _is_same_basis(stored_basis["sample"], store):
            validate_state(state)
            return state
    raise InputError(
        f"basis= gives other features than {stored_basis['name']}, the function that {path} was "
        "fitted with."
    )


@contextmanager
def convert_corruption_errors(path: Path) -> Iterator[None]:
    """Report an error from using the values of the file at ``path`` as an `InputError`."""
    try:
        yield
    except CORRUPTION_ERRORS as error:
        raise InputError(f"{path} is a damaged model file ({error}).") from error


def _extract_state(estimator: Any) -> EstimatorState:
    """Return the state of ``estimator``. A user's subclass has the parameters of its base class."""
    library_class = next(
        base for base in type(estimator).__mro__ if base.__module__.startswith("bttkm.")
    )
    return EstimatorState(
        method=estimator._method,
        parameters={name: getattr(estimator, name) for name in library_class().get_params()},
        schema=getattr(estimator, "schema_", None),
        model=estimator.model_,
        summary=estimator.summary_,
    )


def _sample_custom_basis(store: ArrayStore) -> np.ndarray:
    """Return the user's features at `BASIS_SAMPLE_POINTS`, by which the function is recognised."""
    for functions in store.shared_objects.values():
        function_set = getattr(functions, "function_set", None)
        if isinstance(function_set, Custom):
            x = function_set.centre + function_set.scale * BASIS_SAMPLE_POINTS
            return function_set.compute_functions(x)
    return np.empty(0)


def _is_same_basis(stored_sample: Any, store: ArrayStore) -> bool:
    sample = _sample_custom_basis(store)
    return np.shape(stored_sample) == sample.shape and np.allclose(stored_sample, sample)
