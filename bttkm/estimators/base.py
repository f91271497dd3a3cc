"""What every estimator of a table shares: validation, encoding, and prediction in blocks."""

import os
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from functools import wraps
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from bttkm.data.column import Column
from bttkm.data.dataset import Dataset
from bttkm.data.duplicates import RowMapping, prepare_rows
from bttkm.data.frames import to_table
from bttkm.data.schema import Schema
from bttkm.data.targets import split_targets, validate_groups, validate_target, validate_weights
from bttkm.errors import InputError, convert_value_errors
from bttkm.model.background import fit_background
from bttkm.model.multi_output import MultiOutput, get_outputs
from bttkm.parameters import SHARED_CONSTRAINTS, Constraint, check_parameters
from bttkm.resources import limit_blas_threads, open_thread_map
from bttkm.storage import model_file
from bttkm.typing import Array

BLOCK_ROW_COUNT = 4096
MAX_BLOCK_CELLS = 4_000_000


def make_random_state(seed: Any) -> np.random.RandomState:
    """Turn a ``random_state`` parameter into a generator, as scikit-learn does."""
    with convert_value_errors():
        return check_random_state(seed)


def stack_outputs(outputs: list[Any]) -> Any:
    """Stack the arrays of multiple outputs along a new last axis; return a single one as it is."""
    return np.stack(outputs, axis=-1) if len(outputs) > 1 else outputs[0]


def make_target_property(getter: Callable[[Any], Any]) -> Any:
    """Make ``getter`` a fitted attribute that, with multiple targets, lists each target's value."""

    @wraps(getter)
    def get_values(self: TableEstimator) -> Any:
        if isinstance(self.model_, MultiOutput):
            return [getter(estimator) for estimator in self._split_by_target()]
        return getter(self)

    return property(get_values)


class TableEstimator(BaseEstimator):
    """A fit sets ``schema_``, ``model_`` and ``summary_``; every other attribute derives from them.

    A subclass implements `_fit_dataset`.
    """

    _method: str  # its name in a model file
    _has_labels: bool
    categorical_features: Any
    weights: str
    n_jobs: int | None
    random_state: Any
    schema_: Schema
    model_: Any
    summary_: Any

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If the fit fails or is interrupted, an earlier fit stays usable.

        Parameters
        ----------
        X : array or data frame of shape (N, D)
            Unscaled numbers, labels and dates, possibly missing. At least two rows.
        y : array of shape (N,) or (N, T)
            The target, with no missing value. A regressor fits multiple targets independently.
        sample_weight : array of shape (N,), optional
            The weight of each row; see the parameter ``weights``. Zero excludes a row.

        Returns
        -------
        self
        """
        return self._fit_table(X, y, sample_weight, None)

    def _fit_table(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        """Validate and encode the arguments of ``fit``, and fit one model for each target."""
        self._check_parameters()
        X = to_table(X)
        row_count = len(X)
        raw_targets = [y] if self._has_labels else split_targets(y)
        targets = [validate_target(raw, row_count, self._has_labels) for raw in raw_targets]
        weights = validate_weights(sample_weight, row_count, self.weights == "counts")
        if np.count_nonzero(weights) < 2:
            raise InputError("A fit needs at least 2 rows, but X has only 1 sample with a weight.")
        schema = Schema.infer(X, self.categorical_features, None if weights.all() else weights > 0)
        groups = validate_groups(groups, row_count)
        dataset = Dataset(schema.encode(X), schema.column_types, targets[0], weights, groups)
        fits = [self._fit_target(replace(dataset, targets=target), schema) for target in targets]
        names = [getattr(raw, "name", None) for raw in raw_targets]
        if all(isinstance(name, str) for name in names):
            schema = replace(schema, targets=tuple(Column(str(name)) for name in names))
        if len(fits) == 1:
            self.model_, self.summary_ = fits[0]
        else:
            self.model_ = MultiOutput([model for model, _ in fits])
            self.summary_ = MultiOutput([summary for _, summary in fits])
        self.schema_ = schema
        return self

    def _fit_target(self, unfiltered: Dataset, schema: Schema) -> tuple[Any, Any]:
        """Merge the duplicate rows, fit the model of one target, and attach its background."""
        dataset, mapping = prepare_rows(
            unfiltered, self.weights == "relative", self._merges_duplicates
        )
        model, summary = self._fit_dataset(dataset, make_random_state(self.random_state))
        model, summary = self._map_row_indices(model, summary, mapping)
        is_noise_free = not self._has_labels and model.is_noise_free(
            dataset.inputs, dataset.targets
        )
        background = fit_background(dataset, model.functions, is_noise_free)
        return replace(model, background=background), summary

    def _fit_dataset(self, dataset: Dataset, rng: np.random.RandomState) -> tuple[Any, Any]:
        """Return the model and the summary of one target."""
        raise NotImplementedError

    def _map_row_indices(self, model: Any, summary: Any, mapping: RowMapping) -> tuple[Any, Any]:
        """Translate any per-row results from the dataset's rows to the rows of ``X``."""
        return model, summary

    def _get_constraints(self) -> Mapping[str, Constraint]:
        return SHARED_CONSTRAINTS

    def _check_parameters(self) -> None:
        check_parameters(self.get_params(deep=False), self._get_constraints())

    @property
    def _merges_duplicates(self) -> bool:
        return True

    @property
    def n_features_in_(self) -> int:
        """The number of inputs, D."""
        return len(self.schema_.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The inputs' names, if the training table had names."""
        if not self.schema_.named:
            raise AttributeError("The model was fitted on a table with no column names.")
        return np.array(self.schema_.names, object)

    @property
    def input_kinds_(self) -> list[str]:
        """The type of each input: "number", "category" or "date"."""
        return self.schema_.column_types

    @property
    def n_params_(self) -> int:
        """The number of weights that remain after pruning."""
        return sum(
            member.weight_count
            for model in get_outputs(self.model_)
            for function in model.functions
            for member in function.members
        )

    def save(self, path: str | os.PathLike[str], include_training_data: bool = False) -> None:
        """Write the model to a file that `bttkm.load` reads.

        Parameters
        ----------
        path : str or path
            Exactly this file is written. It keeps its old content if the write fails.
        include_training_data : bool
            Whether to store the out-of-fold predictions, and any rows and targets that the model
            keeps. By default the file holds no training row, target or identifier.
        """
        model_file.save(self, path, include_training_data=include_training_data)

    def _split_by_target(self) -> list[Self]:
        """Return a fitted single-target estimator for each target."""
        check_is_fitted(self)
        estimators = []
        fits = zip(get_outputs(self.model_), get_outputs(self.summary_), strict=True)
        for index, (model, summary) in enumerate(fits):
            estimator = copy(self)
            estimator.model_ = model
            estimator.summary_ = summary
            targets = self.schema_.targets[index : index + 1]
            estimator.schema_ = replace(self.schema_, targets=targets)
            estimators.append(estimator)
        return estimators

    def _encode_inputs(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.schema_.encode(X)

    def _map_blocks(
        self, function: Callable[[Array], Any], inputs: Array, block_size: int = BLOCK_ROW_COUNT
    ) -> Array:
        """Apply ``function`` to blocks of rows in parallel, and join the results' last axes."""
        block_size = min(block_size, 1 + MAX_BLOCK_CELLS // inputs.shape[1])
        blocks = [inputs[start : start + block_size] for start in range(0, len(inputs), block_size)]
        with open_thread_map(self.n_jobs if len(blocks) > 1 else 1) as map_function:
            return np.concatenate(list(map_function(function, blocks)), axis=-1)

    def _sample_functions(self, X: Any, n_samples: int, random_state: Any) -> Array:
        """Return draws of shape (n_samples, rows), with a last axis for multiple outputs."""
        inputs = self._encode_inputs(X)
        rng = make_random_state(random_state)
        check_parameters({"n_samples": n_samples})
        with limit_blas_threads():
            samples = [
                model.sample_functions(inputs, n_samples, rng) for model in get_outputs(self.model_)
            ]
        return stack_outputs(list(np.reshape(samples, (-1, n_samples, len(inputs)))))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
