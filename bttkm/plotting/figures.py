"""The public plotting functions. They leave matplotlib's ``rcParams`` unchanged."""

import warnings
from contextlib import suppress
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from bttkm.data.targets import validate_target
from bttkm.ensemble.outliers import OutlierWarning
from bttkm.errors import InputError, Option
from bttkm.evaluation import WeightedTargets, evaluate_new_rows, evaluate_out_of_fold, run_backtest
from bttkm.model.multi_output import MultiOutput
from bttkm.plotting.report import create_report_figure
from bttkm.plotting.style import create_figure
from bttkm.plotting.surface import draw_surface


def plot_report(
    model: Any, X: Any, y: ArrayLike, new_rows: bool = False, backtest: bool = True
) -> Figure:
    """Draw the report figure of ``bttkm fit``: predictions, calibration, relevance and effects.

    Parameters
    ----------
    model : fitted estimator of one target
    X : array or data frame with N rows
    y : array of shape (N,)
    new_rows : bool
        By default X and y are the training table of an `Auto` estimator, whose out-of-fold
        predictions are drawn. With True they are test rows, for an estimator of any type.
    backtest : bool
        Whether the training table of a time series gets a backtest, which takes a second fit.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import bttkm, numpy as np
    >>> X = np.random.default_rng(0).uniform(size=(100, 2))
    >>> y = X[:, 0] - X[:, 1]
    >>> model = bttkm.BTTKMRegressor(R_max=2, M_max=4, max_iter=5).fit(X[:70], y[:70])
    >>> plot_report(model, X[70:], y[70:], new_rows=True).savefig("report.png")
    """
    _check_single_target(model)
    schema = model.schema_
    encoded = schema.encode(X)
    columns = [schema.decode_column(numbers, index) for index, numbers in enumerate(encoded.T)]
    dtypes = {column.name: "category" for column in schema.columns if column.kind == "category"}
    inputs = pd.concat(columns, axis=1).astype(dtypes)
    target_name = schema.targets[0].name if schema.targets else "target"
    y = pd.Series(validate_target(y, len(encoded), hasattr(model, "classes_")), name=target_name)
    if new_rows:
        evaluation = evaluate_new_rows(model, X, WeightedTargets.from_arrays(y))
        return create_report_figure(evaluation, inputs, y, "Test")
    if not hasattr(model, "oof_rows_") or model.oof_rows_.max(initial=0) >= len(encoded):
        raise InputError(
            "Out-of-fold predictions need an Auto estimator and its training table. A loaded model "
            "has them only if it was saved with include_training_data=True. For other rows, pass ",
            Option("new_rows", True),
            ".",
        )
    result = None
    if backtest and model.validation_ == "time":
        # The earlier rows cannot be fitted if they have only one class.
        with (
            warnings.catch_warnings(action="ignore", category=OutlierWarning),
            suppress(InputError),
        ):
            result = run_backtest(model, inputs, y)
    return create_report_figure(evaluate_out_of_fold(model, X, y), inputs, y, backtest=result)


def plot_surface(model: Any, input_a: str | int, input_b: str | int, label: Any = None) -> Figure:
    """Draw a heat map of ``model.effect_surface(input_a, input_b)``.

    Parameters
    ----------
    model : fitted estimator of one target
    input_a, input_b : str or int
        The names or indices of the inputs on the x and y axes. At most 12 levels are shown.
    label : optional
        With more than two classes, the class whose log-odds are drawn. By default it is the last.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import bttkm, numpy as np
    >>> X = np.random.default_rng(0).uniform(size=(100, 2))
    >>> model = bttkm.BTTKMRegressor(R_max=2, M_max=4, max_iter=5).fit(X, X[:, 0] * X[:, 1])
    >>> plot_surface(model, 0, 1).savefig("surface.png")
    """
    _check_single_target(model)
    if label is not None:
        classes = list(getattr(model, "classes_", []))
        labels = classes[-1:] if len(classes) == 2 else classes  # two classes share one function
        if label not in labels:
            expected = pd.Index(labels).tolist()
            raise InputError(Option("label"), f" must be one of {expected}; got {label!r}.")
    with matplotlib.rc_context():
        figure, ax = create_figure(figsize=(5.0, 3.6))
        draw_surface(ax, model, input_a, input_b, label)
    return figure


def _check_single_target(model: Any) -> None:
    check_is_fitted(model)
    if isinstance(model.model_, MultiOutput):
        raise InputError("A figure shows one target. Pass one of the model's estimators_.")
