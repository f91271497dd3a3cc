"""The self-tuning estimators: an ensemble that is selected and calibrated by cross-validation."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bttkm.data.dataset import Dataset
from bttkm.data.duplicates import RowMapping
from bttkm.data.roles import check_exposure, resolve_roles
from bttkm.data.schema import Schema
from bttkm.ensemble.classification import fit_classification
from bttkm.ensemble.options import EnsembleOptions
from bttkm.ensemble.outliers import OutlierWarning
from bttkm.ensemble.regression import fit_regression
from bttkm.errors import InputError, Option
from bttkm.estimators.base import TableEstimator, make_target_property
from bttkm.estimators.classification import Classifier
from bttkm.estimators.docstrings import insert_parameter_docs
from bttkm.estimators.regression import Regressor
from bttkm.families.registry import FAMILIES
from bttkm.members.registry import MEMBER_TYPES
from bttkm.members.task import Limits
from bttkm.model.multi_output import get_outputs
from bttkm.parameters import (
    NONE,
    SHARED_CONSTRAINTS,
    Constraint,
    require_choice,
    require_integer,
    require_subset,
)
from bttkm.typing import Array

PARAMETERS = """
    member_types : list of {"additive", "kernel", "tensor_train"}, optional
        The types of member that the ensemble may use. By default it may use all.
    time_column : name or index, optional
        A date or number that orders the rows; by default a date input. Later times are forecasts,
        which are selected and calibrated on forward-chained folds.
    monotonic_cst : dict or list, optional
        From an input's name or index to 1 (increasing) or -1 (decreasing), or one of 1, -1 and 0
        for each input. The mean, or the second class's probability, is monotone at every row.
    n_members : int, optional
        The largest number of tensor trains for each output. Each accepted size has five.
    R_max, M_max : int, optional
        The largest rank of a tensor train, and the largest number of features for each input.
    max_iter : int, optional
        The largest number of sweeps of a tensor train in one fold.
    categorical_features : names, indices or mask, optional
        Inputs that are categories whatever their values.
    weights : {"relative", "counts"}
        With "relative", the scale of ``sample_weight`` does not matter, and duplicate rows are
        merged. With "counts", a weight is a frequency, and a duplicate is another observation.
    n_jobs : int, optional
        The number of cores. None is all of them, or the count of an enclosing
        `joblib.parallel_config`. The result does not depend on it.
    verbose : bool
        Whether to show a progress bar.
    random_state : int or numpy.random.RandomState, optional
"""


@dataclass(kw_only=True, repr=False, eq=False)
class AutoEstimator(TableEstimator):
    """The parameters and attributes that the self-tuning regressor and classifier share."""

    _method = "auto"

    member_types: Collection[str] | None = None
    time_column: str | int | None = None
    monotonic_cst: Any = None
    n_members: int | None = None
    R_max: int | None = None
    M_max: int | None = None
    categorical_features: Any = None
    weights: str = "relative"
    max_iter: int | None = None
    n_jobs: int | None = None
    verbose: bool = False
    random_state: Any = None

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit the model. If the fit fails or is interrupted, an earlier fit stays usable.

        Parameters
        ----------
        X : array or data frame of shape (N, D)
            Unscaled numbers, labels and dates, possibly missing. At least two rows.
        y : array of shape (N,) or (N, T)
            The target, with no missing value. A regressor fits multiple targets independently.
        sample_weight : array of shape (N,), optional
            The weight of each row; see the parameter ``weights``. Zero excludes a row.
        groups : array of shape (N,), optional
            Rows with the same value, such as one customer's, are held out together. The model is
            then selected, scored and calibrated for new groups.

        Returns
        -------
        self
        """
        return self._fit_table(X, y, sample_weight, groups)

    def _fit_target(self, unfiltered: Dataset, schema: Schema) -> tuple[Any, Any]:
        exposure_column = getattr(self, "exposure_column", None)
        roles = resolve_roles(
            schema, unfiltered.inputs, exposure_column, self.time_column, self.monotonic_cst
        )
        if roles.monotonic_signs and "additive" not in (
            self._make_options().member_types or ["additive"]
        ):
            raise InputError(
                Option("monotonic_cst"), ' needs "additive" among ', Option("member_types"), "."
            )
        return super()._fit_target(replace(unfiltered, roles=roles), schema)

    def _get_constraints(self) -> Mapping[str, Constraint]:
        return {
            **SHARED_CONSTRAINTS,
            "member_types": require_subset(MEMBER_TYPES) | NONE,
            "n_members": require_integer(2) | NONE,
            "target": require_choice("auto", *FAMILIES),
            "outliers": require_choice("auto", "keep"),
        }

    def _make_options(self) -> EnsembleOptions:
        return EnsembleOptions(
            limits=Limits(self.R_max, self.M_max, self.max_iter),
            member_types=None if self.member_types is None else tuple(map(str, self.member_types)),
            n_members=self.n_members,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )

    @make_target_property
    def member_weights_(self) -> dict[str, float]:
        """Each member type's fraction of the total stacking weight."""
        return dict(self.summary_.member_weights)

    @make_target_property
    def validation_(self) -> str:
        """The type of the cross-validation folds: "random", "groups" or "time".

        With a time column, "time" describes the forecasts. Times within the training range are
        interpolated, so the out-of-fold predictions still hold out random rows or groups.
        """
        return self.summary_.validation

    @make_target_property
    def R_max_(self) -> int:
        """The rank of the member with the largest weight. An additive model has rank 2."""
        return self.summary_.rank

    @make_target_property
    def M_max_(self) -> int:
        """That member's number of features for each input."""
        return self.summary_.basis_count

    @make_target_property
    def tempering_(self) -> float:
        """That member's κ."""
        return self.summary_.tempering

    @make_target_property
    def n_iter_(self) -> int:
        """That member's number of iterations in one fold."""
        return self.summary_.sweeps

    @make_target_property
    def oof_rows_(self) -> np.ndarray:
        """The indices of the training rows that have an out-of-fold prediction."""
        return _require_training_data(self.summary_.oof_indices, "oof_rows_")


def _require_training_data[T](value: T | None, attribute_name: str) -> T:
    """Return ``value``, or raise `AttributeError` if the model's file omitted it."""
    if value is None:
        raise AttributeError(
            f"{attribute_name} describes training rows, which this model's file does not hold. "
            "Save the fitted model with include_training_data=True."
        )
    return value


@insert_parameter_docs(PARAMETERS)
@dataclass(kw_only=True, repr=False, eq=False)
class AutoBTTKMRegressor(Regressor, AutoEstimator):
    """Regression with a stack of an additive model, a kernel machine and tensor trains.

    Parameters
    ----------
    target : {"auto", "real", "positive", "count"}
        The target's support: any number, a non-negative number, or a non-negative integer. The
        last two may have many zeros.
    outliers : {"auto", "keep"}
        "auto" leaves out up to three rows whose target is a typo, with a warning.
    exposure_column : name or index, optional
        A positive input, such as years insured, to which the mean is exactly proportional.
    {parameters}

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).uniform(1, 10, (200, 1))
    >>> model = AutoBTTKMRegressor(random_state=0).fit(x, 3 * x[:, 0])
    >>> model.target_kind_, model.predict([[5.0], [12.0]]).round().tolist()
    ('positive', [15.0, 36.0])
    """

    target: str = "auto"
    outliers: str = "auto"
    exposure_column: str | int | None = None

    def _encode_inputs(self, X: Any) -> Array:
        inputs = super()._encode_inputs(X)
        if (index := get_outputs(self.model_)[0].exposure_index) is not None:
            check_exposure(inputs[:, index], self.schema_.names[index])
        return inputs

    def _fit_dataset(self, dataset: Dataset, rng: np.random.RandomState) -> tuple[Any, Any]:
        drops_outliers = self.outliers == "auto" and self.target != "count"
        return fit_regression(dataset, self.target, drops_outliers, self._make_options(), rng)

    def _map_row_indices(self, model: Any, summary: Any, mapping: RowMapping) -> tuple[Any, Any]:
        oof_indices, subset_indices = mapping.map_to_input_indices(summary.oof_indices)
        outlier_indices, _ = mapping.map_to_input_indices(summary.outlier_indices)
        if len(outlier_indices):
            warnings.warn(
                f"Rows {outlier_indices.tolist()} (counted from 0) were left out, because their "
                'targets are outliers far beyond all others. Pass outliers="keep" to fit them.',
                OutlierWarning,
                stacklevel=6,
            )
        return (
            replace(model, oof_predictions=model.oof_predictions.select_rows(subset_indices)),
            replace(summary, oof_indices=oof_indices, outlier_indices=outlier_indices),
        )

    @make_target_property
    def target_kind_(self) -> str:
        """The support that was fitted: "real", "positive" or "count"."""
        return self.model_.noise.target_type

    @make_target_property
    def wild_rows_(self) -> np.ndarray:
        """The indices of the training rows that were left out as outliers."""
        return _require_training_data(self.summary_.outlier_indices, "wild_rows_")

    @make_target_property
    def oof_dist_(self) -> Any:
        """The distribution at ``oof_rows_``, from members and a calibration without each row."""
        _require_training_data(self.model_.oof_predictions, "oof_dist_")
        return self.model_.make_oof_distribution()


@insert_parameter_docs(PARAMETERS)
class AutoBTTKMClassifier(Classifier, AutoEstimator):
    """Classification with a stack of an additive model, a kernel machine and tensor trains.

    Parameters
    ----------
    {parameters}

    Examples
    --------
    >>> import numpy as np
    >>> x = np.random.default_rng(0).uniform(-1, 1, (200, 1))
    >>> model = AutoBTTKMClassifier(random_state=0).fit(x, np.where(x[:, 0] > 0, "up", "down"))
    >>> model.predict([[0.5], [-0.5]]).tolist()
    ['up', 'down']
    """

    def _fit_dataset(self, dataset: Dataset, rng: np.random.RandomState) -> tuple[Any, Any]:
        return fit_classification(dataset, self._make_options(), rng)

    def _map_row_indices(self, model: Any, summary: Any, mapping: RowMapping) -> tuple[Any, Any]:
        oof_indices, subset_indices = mapping.map_to_input_indices(summary.oof_indices)
        return (
            replace(model, oof_predictions=model.oof_predictions[subset_indices]),
            replace(summary, oof_indices=oof_indices),
        )

    @property
    def oof_proba_(self) -> Array:
        """The probabilities at ``oof_rows_``, from members that did not see each row."""
        return _require_training_data(self.model_.oof_predictions, "oof_proba_")
