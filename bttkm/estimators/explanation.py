"""The Shapley values of some rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bttkm.typing import Array


@dataclass(frozen=True, eq=False)
class Explanation:
    """Shapley values, such that ``base + values.sum(axis=1)`` is the prediction on ``scale``.

    With several targets, or more than two classes, the arrays have a last axis for the ``outputs``.

    Attributes
    ----------
    values : ndarray of shape (N, D)
        Each input's Shapley value in each row.
    std : ndarray of shape (N, D)
        The standard deviation of each value, from the posterior, the members and any sampling.
    base : float
        The mean prediction over the background.
    scale : {"target", "log", "log-odds"}
        The target's units, their logarithm, or log-odds. Several targets have a list of these.
    data : pandas.DataFrame of shape (N, D)
        The rows as the model read them, under the inputs' names.
    outputs : list
        The targets or the classes that are explained.
    """

    values: Array
    std: Array
    base: Any
    scale: Any
    data: pd.DataFrame
    outputs: list[Any]

    def to_shap(self) -> Any:
        """Convert the values for the plots of the package shap, which must be installed.

        Returns
        -------
        shap.Explanation
            Pass one row of it to ``shap.plots.waterfall``, for example.
        """
        try:
            import shap
        except ImportError as error:
            raise ImportError("to_shap needs the package shap: pip install shap") from error
        text_columns = self.data.select_dtypes(exclude=["number", "bool"]).map(str)
        data = self.data.assign(**text_columns).to_numpy(object if text_columns.size else float)
        return shap.Explanation(
            self.values,
            base_values=np.full((len(self.values), *np.shape(self.base)), self.base),
            data=data,
            feature_names=list(self.data.columns),
            output_names=list(map(str, self.outputs)) if len(self.outputs) > 1 else None,
            error_std=self.std,
        )
