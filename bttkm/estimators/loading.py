"""Restoring an estimator from a model file."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bttkm.als.completion.posterior import CompletionPosterior
from bttkm.als.estimator import BayesianALS
from bttkm.als.posterior import TensorPosterior
from bttkm.estimators.auto import AutoBTTKMClassifier, AutoBTTKMRegressor
from bttkm.estimators.single import BTNClassifier, BTNRegressor, BTTKMClassifier, BTTKMRegressor
from bttkm.estimators.tkrr import TKRRClassifier, TKRRRegressor
from bttkm.model.classification import ClassificationModel
from bttkm.model.multi_output import get_outputs
from bttkm.model.regression import RegressionModel
from bttkm.storage.model_file import convert_corruption_errors, read_state

# By a file's ``method`` and the class of its model.
ESTIMATOR_CLASSES: dict[tuple[str, type], type] = {
    ("auto", RegressionModel): AutoBTTKMRegressor,
    ("auto", ClassificationModel): AutoBTTKMClassifier,
    ("train", RegressionModel): BTTKMRegressor,
    ("train", ClassificationModel): BTTKMClassifier,
    ("cp", RegressionModel): BTNRegressor,
    ("cp", ClassificationModel): BTNClassifier,
    ("ridge", RegressionModel): TKRRRegressor,
    ("ridge", ClassificationModel): TKRRClassifier,
    ("als", TensorPosterior): BayesianALS,
    ("als", CompletionPosterior): BayesianALS,
}


def load(path: str | os.PathLike[str], *, basis: Callable[..., Any] | None = None) -> Any:
    """Read an estimator that ``save`` wrote, in this or an earlier release.

    Parameters
    ----------
    path : str or path
    basis : function, optional
        A file holds no code, so a model that was fitted with your own basis needs it again here.

    Returns
    -------
    estimator
        A subclass is restored as the estimator that it derives from.

    Raises
    ------
    InputError
        If the file is damaged, foreign or newer, or if ``basis`` is not the model's.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> model = BTTKMRegressor(random_state=0).fit([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0])
    >>> with TemporaryDirectory() as directory:
    ...     model.save(f"{directory}/model.npz")
    ...     loaded = load(f"{directory}/model.npz")
    >>> loaded.predict([[1.5]]) == model.predict([[1.5]])
    array([ True])
    """
    state = read_state(Path(path), basis)
    with convert_corruption_errors(Path(path)):
        model_class = type(get_outputs(state.model)[0])
        estimator = ESTIMATOR_CLASSES[state.method, model_class]()
        estimator.set_params(**state.parameters)
        estimator._check_parameters()
    estimator.model_ = state.model
    estimator.summary_ = state.summary
    if state.schema:
        estimator.schema_ = state.schema
    return estimator
