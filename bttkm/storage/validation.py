"""The checks across the records of a file, so that a damaged model fails at load and not later."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from bttkm.data.column import UNSEEN
from bttkm.features.categorical import LevelBasis
from bttkm.features.points import Points
from bttkm.members.base import Member
from bttkm.members.network.model import FittedNetwork
from bttkm.model.classification import ClassificationModel
from bttkm.model.multi_output import get_outputs
from bttkm.model.noise import CalibratedNoise
from bttkm.model.regression import RegressionModel
from bttkm.model.summary import EnsembleSummary
from bttkm.serialization import require
from bttkm.storage.records import EstimatorState
from bttkm.typing import Array

type Model = RegressionModel | ClassificationModel


def validate_state(state: EstimatorState) -> None:
    """Check that the records of ``state`` agree, and evaluate every part of its model once."""
    models = get_outputs(state.model)
    summaries = get_outputs(state.summary)
    require(len(summaries) == len(models), f"{len(models)} models have {len(summaries)} summaries")
    for summary in summaries:
        is_ensemble = isinstance(summary, EnsembleSummary)
        require(is_ensemble == (state.method == "auto"), f"wrong summary for {state.method!r}")
    require((state.schema is None) == (state.method == "als"), f"wrong schema for {state.method!r}")
    if state.schema is None:
        return
    target_count = len(state.schema.targets)
    require(target_count in (0, len(models)), f"{len(models)} models have {target_count} targets")
    is_categorical = state.schema.categorical
    for model, summary in zip(models, summaries, strict=True):
        _check_inputs(model, is_categorical)
        inputs = _make_test_inputs(model, is_categorical)
        results = list(_evaluate_members(model, inputs))
        if isinstance(model, ClassificationModel):
            results += _evaluate_classifier(model, summary, inputs)
        else:
            has_noise = model.noise is not None
            require(has_noise != (state.method == "ridge"), f"wrong noise for {state.method!r}")
            results += _evaluate_regressor(model, summary, inputs, is_categorical)
        require(not any(np.isnan(result).any() for result in results), "it predicts NaN")


def _check_inputs(model: Model, is_categorical: Sequence[bool]) -> None:
    """Check that the ranges, the background and the members' bases match the schema's inputs."""
    input_count = len(is_categorical)
    require(model.ranges.limits.shape[1] == input_count, f"ranges needs {input_count} inputs")
    if model.background:
        column_count = model.background.rows.shape[1]
        require(column_count == input_count, f"background needs {input_count} inputs")
    for function in model.functions:
        for member in function.members:
            _check_level_bases(member, is_categorical)
            # Explanations rely on this. A model without a background offers none that does.
            if model.background and isinstance(member, FittedNetwork):
                indices = [index for index, _ in groupby(core.input_index for core in member.cores)]
                require(len(set(indices)) == len(indices), "an input's cores are not adjacent")


def _check_level_bases(member: Member, is_categorical: Sequence[bool]) -> None:
    """Check that a `LevelBasis` has ``values`` exactly if its input is numeric."""
    for input_index, basis in member.iter_bases():
        if isinstance(basis, LevelBasis):
            require(
                is_categorical[input_index] == (basis.values is None),
                f"the basis of input {input_index} does not match its column type",
            )


def _make_test_inputs(model: Model, is_categorical: Sequence[bool]) -> Array:
    """Return four rows: both ends of the training range, just beyond it, and all missing.

    A user's basis may be finite only near that range.
    """
    low, high = model.ranges.limits
    lowest_row = np.where(is_categorical, 0.0, low)
    unseen_row = np.where(is_categorical, UNSEEN, np.nextafter(high, np.inf))
    return np.array([lowest_row, high, unseen_row, np.full_like(low, np.nan)])


def _evaluate_members(model: Model, inputs: Array) -> Iterator[Any]:
    """Yield the input variances, one posterior draw, and every member's moments at ``inputs``."""
    yield model.input_variances
    yield model.sample_functions(inputs, 1, np.random.RandomState(0))
    points = Points(inputs)
    for function in model.functions:
        for member in function.members:
            yield member.predict_moments(points)


def _evaluate_classifier(model: ClassificationModel, summary: Any, inputs: Array) -> Iterator[Any]:
    """Yield the log-odds at ``inputs``, and check the shape of the out-of-fold probabilities."""
    yield model.predict_log_odds(inputs)
    if _has_oof_predictions(model, summary):
        shape = (len(summary.oof_indices), len(model.classes))
        assert model.oof_predictions is not None
        require(model.oof_predictions.shape == shape, f"oof_predictions needs shape {shape}")


def _evaluate_regressor(
    model: RegressionModel, summary: Any, inputs: Array, is_categorical: Sequence[bool]
) -> Iterator[Any]:
    """Yield the mean and std at ``inputs``, and statistics of the out-of-fold distribution."""
    if model.noise is None:
        return
    for name in ("dispersion_model", "zero_model"):
        if auxiliary := getattr(model.noise, name, None):
            selected = [is_categorical[index] for index in auxiliary.input_indices]
            _check_level_bases(auxiliary.function, [*selected, False])
    yield model.predict_mean_and_std(inputs)
    if _has_oof_predictions(model, summary):
        predictions = model.oof_predictions
        assert predictions
        row_count = len(summary.oof_indices)
        require(len(predictions.folds) == row_count, f"oof_predictions needs {row_count} rows")
        if isinstance(model.noise, CalibratedNoise):
            fold_count = len(predictions.residual_quantiles)
            require((predictions.folds < fold_count).all(), "a fold has no residual_quantiles")
        distribution = model.make_oof_distribution()
        yield distribution.std()
        yield distribution.median()


def _has_oof_predictions(model: Model, summary: Any) -> bool:
    """Return whether the file has out-of-fold predictions, which need their row indices."""
    has_predictions = model.oof_predictions is not None
    has_indices = getattr(summary, "oof_indices", None) is not None
    require(has_predictions == has_indices, "only one of oof_predictions and oof_indices is null")
    return has_predictions
