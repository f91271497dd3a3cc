"""The outputs of a fitted estimator, over which each explanation iterates."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from bttkm.errors import InputError, Option
from bttkm.estimators.base import TableEstimator
from bttkm.explain.output import Output
from bttkm.model.background import BackgroundData
from bttkm.model.multi_output import get_outputs
from bttkm.parameters import check_parameters
from bttkm.resources import limit_blas_threads


class OutputEstimator(TableEstimator):
    """An estimator with one latent function for each target or class."""

    @property
    def _output_names(self) -> list[Any]:
        """The classes that have a latent function, or the targets' names or indices."""
        if self._has_labels:
            return self.model_.classes[-len(self.model_.functions) :].tolist()
        target_names = [target.name for target in self.schema_.targets]
        return target_names or list(range(len(get_outputs(self.model_))))

    def _get_outputs(self) -> list[Output]:
        """Return the `Output` of each target or class."""
        check_is_fitted(self)
        models = get_outputs(self.model_)
        return [Output(model, index) for model in models for index in range(len(model.functions))]

    def _concatenate_outputs(
        self,
        build_table: Callable[[Output], pd.DataFrame],
        level: float,
        always_named: bool = False,
    ) -> pd.DataFrame:
        """Validate ``level``, and join each output's table with a column that names the output."""
        check_parameters({"level": level})
        with limit_blas_threads():
            tables = [build_table(output) for output in self._get_outputs()]
        if always_named or len(tables) > 1:
            for table, name in zip(tables, self._output_names, strict=True):
                table["label" if self._has_labels else "target"] = name
        return pd.concat(tables)

    def _require_background(self, *remedy: str | Option) -> BackgroundData:
        """Return the model's background, or raise an error that ends with ``remedy``."""
        background = self._get_outputs()[0].model.background
        if not background:
            raise InputError(
                "This model comes from a file of version 1, which holds no background data. ",
                *remedy,
            )
        return background
