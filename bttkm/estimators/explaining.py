"""The Shapley values of a fitted estimator, joined with its other explanation methods."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bttkm.errors import InputError, Option
from bttkm.estimators.base import stack_outputs
from bttkm.estimators.effects import EffectsMixin
from bttkm.estimators.explanation import Explanation
from bttkm.estimators.sensitivity import SensitivityMixin
from bttkm.explain.shapley import adjust_row_sums, explain_rows
from bttkm.model.background import BackgroundData
from bttkm.model.multi_output import get_outputs
from bttkm.typing import Array

BACKGROUND_ROW_COUNT = 200
MAX_EXPLAINED_CELLS = 2**13  # in one block of rows


class Explaining(SensitivityMixin, EffectsMixin):
    """The base class of the estimators that can explain their predictions."""

    def explain(self, X: Any, background: Any = None) -> Explanation:
        """Return each input's Shapley value in each row, with its standard deviation.

        Parameters
        ----------
        X : array or data frame with N rows
        background : array or data frame, optional
            The rows whose values replace an absent input. By default these are up to 200 rows that
            are distributed as the training rows. The time grows in proportion to their number.

        Returns
        -------
        Explanation
            ``values`` and ``std`` are (N, D), and ``base + values.sum(axis=1)`` is the prediction
            on ``scale``. Several targets, or more than two classes, add a last axis.

        Examples
        --------
        >>> from bttkm import BTTKMRegressor
        >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
        >>> model = BTTKMRegressor(random_state=0).fit(X, 2 * X[:, 0] + X[:, 1])
        >>> explanation = model.explain([[0.5, -0.4]], background=[[0.0, 0.0]])
        >>> explanation.values.round(1).tolist(), explanation.scale
        ([[1.0, -0.4]], 'target')
        """
        table = self._encode_inputs(X)
        background_data = self._encode_background(background)
        block_size = 1 + MAX_EXPLAINED_CELLS // table.shape[1]
        models = get_outputs(self.model_)
        values: list[Array] = []
        stds = []
        bases = []
        for model in models:
            background_values = self._map_blocks(model.predict_on_link_scale, background_data.rows)
            base = background_values @ background_data.weights
            row_sums = self._map_blocks(model.predict_on_link_scale, table) - base[:, np.newaxis]
            explain_block = partial(explain_rows, model, background_data)
            model_values, model_stds = self._map_blocks(explain_block, table, block_size)
            values += map(adjust_row_sums, model_values.swapaxes(1, 2), row_sums, strict=True)
            stds += list(model_stds.swapaxes(1, 2))
            bases += base.tolist()
        scales = [model.scale_name for model in models]
        data = self._decode_table(table)
        if isinstance(X, pd.DataFrame):
            data.index = X.index
        return Explanation(
            values=stack_outputs(values),
            std=stack_outputs(stds),
            base=stack_outputs(bases),
            scale=scales if len(scales) > 1 else scales[0],
            data=data,
            outputs=self._output_names,
        )

    def _decode_table(self, table: Array) -> pd.DataFrame:
        """Return the encoded ``table`` in the inputs' original types, under their names."""
        columns = [self.schema_.decode_column(values, j) for j, values in enumerate(table.T)]
        return pd.concat(columns, axis=1)

    def _encode_background(self, background: Any) -> BackgroundData:
        """Return the user's ``background`` rows, or a sample of the model's if that is None."""
        if background is None:
            stored = self._require_background("Give ", Option("background"), ".")
            return stored.subsample(BACKGROUND_ROW_COUNT)
        try:
            return BackgroundData.from_rows(self._encode_inputs(background))
        except InputError as error:
            raise InputError(Option("background"), " cannot be used. ", *error.args) from None
