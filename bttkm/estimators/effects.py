"""The partial dependence of a fitted estimator: curves, surfaces and the effect table."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted

from bttkm.errors import InputError
from bttkm.estimators.bounds import get_input_index
from bttkm.estimators.outputs import OutputEstimator
from bttkm.explain.dependence import PartialDependence, compute_stored_curve
from bttkm.explain.output import Output
from bttkm.explain.shrinkage import compute_information
from bttkm.model.multi_output import get_outputs
from bttkm.resources import limit_blas_threads
from bttkm.typing import Array

CURVE_POINT_COUNT = 100
SURFACE_POINT_COUNT = 30  # for each of the two inputs
TABLE_POINT_COUNT = 11
MAX_TABLE_VALUE_COUNT = 32  # a number with at most this many values has a row for each


class EffectsMixin(OutputEstimator):
    """Adds the effects of one or two inputs, with credible bands."""

    def effect_curve(
        self, input: str | int, grid: ArrayLike | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Return the centred partial dependence on one input, with a credible band.

        It is the mean prediction over the training rows with this input set to each value, less the
        mean of that over the input's training values.

        Parameters
        ----------
        input : str or int
            The input's name or index.
        grid : sequence of its values, optional
            By default its levels, or 100 points over the middle 98 % of its training values.
        level : float
            The probability of the band.

        Returns
        -------
        pandas.DataFrame with a row for each value
            The columns are ``value effect lower upper``, in the target's units. A classifier's
            are in log-odds, and it adds ``label``. Several targets add ``target``.

        Examples
        --------
        >>> from bttkm import BTTKMRegressor
        >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
        >>> model = BTTKMRegressor(random_state=0).fit(X, 2 * X[:, 0] + X[:, 1])
        >>> model.effect_curve(0, [0.0, 0.5])["effect"].diff().round(1).tolist()
        [nan, 1.0]
        """
        index = self._get_input_index(input)
        grids = {"value": (index, self._check_grid(index, grid, CURVE_POINT_COUNT))}
        return self._tabulate_effects(grids, level, self._compute_information())

    def effect_surface(
        self,
        input_a: str | int,
        input_b: str | int,
        grid_a: ArrayLike | None = None,
        grid_b: ArrayLike | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Return the centred partial dependence on two inputs, with a credible band.

        Parameters
        ----------
        input_a, input_b : str or int
            The names or indices of two different inputs.
        grid_a, grid_b : sequence of values, optional
            By default an input's levels, or 30 points over the middle 98 % of its training values.
        level : float
            The probability of the band.

        Returns
        -------
        pandas.DataFrame with a row for each pair of values
            The columns are ``value_a value_b effect lower upper``, and otherwise as in
            `effect_curve`.

        Examples
        --------
        >>> from bttkm import BTTKMRegressor
        >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
        >>> surface = BTTKMRegressor(random_state=0).fit(X, X[:, 0] * X[:, 1]).effect_surface(0, 1)
        >>> surface.pivot(index="value_a", columns="value_b", values="effect").shape
        (30, 30)
        """
        self._require_background("Fit it again.")
        index_a = self._get_input_index(input_a)
        index_b = self._get_input_index(input_b)
        if index_a == index_b:
            raise InputError(f"A surface needs two different inputs, not {input_b!r} twice.")
        grids = {
            "value_a": (index_a, self._check_grid(index_a, grid_a, SURFACE_POINT_COUNT)),
            "value_b": (index_b, self._check_grid(index_b, grid_b, SURFACE_POINT_COUNT)),
        }
        return self._tabulate_effects(grids, level, self._compute_information())

    def get_effect_table(self, level: float = 0.95) -> pd.DataFrame:
        """Return the effect of each input's levels or values on the link's scale: a rating table.

        An effect is the partial dependence on the scale of `explain`, centred over the input's
        training values. Under a log link, ``exp(effect)`` is a factor of the mean. An exposure
        is an offset, whose effect is ``ln(value)`` with no centring.

        Parameters
        ----------
        level : float
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame
            The columns are ``input value effect lower upper``. A category has a row for each level,
            a number with up to 32 values one for each, and any other input up to 11 quantiles.
            A classifier adds ``label``, and several targets add ``target``. ``attrs["scale"]`` is
            the `Explanation`'s ``scale``.

        Examples
        --------
        >>> from bttkm import BTTKMRegressor
        >>> X = pd.DataFrame({"zone": ["north", "south"] * 50})
        >>> y = np.where(X["zone"] == "north", 3.0, 1.0) + 0.01 * np.sin(np.arange(100))
        >>> table = BTTKMRegressor(random_state=0).fit(X, y).get_effect_table()
        >>> table[["input", "value", "effect"]].round(1).values.tolist()
        [['zone', 'north', 1.0], ['zone', 'south', -1.0]]
        """
        check_is_fitted(self)
        information = self._compute_information()
        tables = []
        for index, name in enumerate(self.schema_.names):
            grids = {"value": (index, self._select_table_values(index))}
            table = self._tabulate_effects(grids, level, information, on_link_scale=True)
            table.insert(0, "input", name)
            tables.append(table.astype({"value": object}))
        table = pd.concat(tables, ignore_index=True)
        scales = [model.scale_name for model in get_outputs(self.model_)]
        table.attrs["scale"] = scales if len(scales) > 1 else scales[0]
        return table

    def _tabulate_effects(
        self,
        grids: dict[str, tuple[int, pd.Series]],
        level: float,
        information: list[Array],
        on_link_scale: bool = False,
    ) -> pd.DataFrame:
        """Return the effects on ``grids``, which maps a column name to an input and values."""
        encoded_grids = {j: self.schema_.encode_column(grid, j) for j, grid in grids.values()}
        cells = np.indices([len(grid) for _, grid in grids.values()]).reshape(len(grids), -1)
        columns = {
            name: grid.array.take(indices)
            for (name, (_, grid)), indices in zip(grids.items(), cells, strict=True)
        }
        dependences = {
            id(model): PartialDependence(
                encoded_grids, model.background, self.schema_.categorical, model_information
            )
            for model, model_information in zip(get_outputs(self.model_), information, strict=True)
            if model.background
        }

        def build_table(output: Output) -> pd.DataFrame:
            if dependence := dependences.get(id(output.model)):
                moments = dependence.compute_effect(output, on_link_scale)
            else:
                ((index, values),) = encoded_grids.items()
                moments = compute_stored_curve(output, index, values, on_link_scale)
            effect = moments.mean.ravel()
            margin = ndtri(0.5 + level / 2) * moments.std.ravel()
            table = pd.DataFrame(columns)
            return table.assign(effect=effect, lower=effect - margin, upper=effect + margin)

        table = self._concatenate_outputs(build_table, level, always_named=self._has_labels)
        return table.reset_index(drop=True)

    @limit_blas_threads()
    def _compute_information(self) -> list[Array]:
        """Return each target's Fisher information, which is empty without a background."""
        models = get_outputs(self.model_)
        return [compute_information(model) if model.background else np.empty(0) for model in models]

    def _get_input_index(self, input: Any) -> int:
        check_is_fitted(self)
        return get_input_index(self.schema_, input)

    def _check_grid(self, index: int, grid: Any, default_count: int) -> pd.Series:
        """Return the validated ``grid`` of an input, or its default grid if that is None."""
        if grid is None:
            return self._build_default_grid(index, default_count)
        if np.ndim(grid) != 1 or not len(grid):
            name = self.schema_.names[index]
            raise InputError(f"The grid of {name!r} must be a sequence of one value or more.")
        return pd.Series(grid.to_pandas() if hasattr(grid, "to_pandas") else grid)

    def _build_default_grid(self, index: int, count: int) -> pd.Series:
        """Return an input's levels, or ``count`` values from its 1st to its 99th percentile."""
        if self.schema_.categorical[index]:
            return self.schema_.decode_column(np.arange(len(self.schema_.levels[index])), index)
        model = get_outputs(self.model_)[0]
        low, high = model.ranges.percentile_limits[:, index]
        grid = np.linspace(low, high, count)
        values = model.functions[0].get_random_effect_values(index)
        if len(values):
            grid = values[np.searchsorted(values[:-1], grid)]
        return self.schema_.decode_column(np.unique(grid), index)

    def _select_table_values(self, index: int) -> pd.Series:
        """Return an input's values for `get_effect_table`. The last may be the missing value."""
        model = get_outputs(self.model_)[0]
        if not model.background:
            return self._build_default_grid(index, TABLE_POINT_COUNT)
        marginal = model.background.get_marginal(index)
        is_missing = np.isnan(marginal.values)
        values = marginal.values[~is_missing]
        if self.schema_.categorical[index]:
            values = np.arange(float(len(self.schema_.levels[index])))
        elif len(values) > MAX_TABLE_VALUE_COUNT:
            levels = np.linspace(0.0, 1.0, TABLE_POINT_COUNT).clip(0.01, 0.99)
            weights = marginal.weights[~is_missing]
            values = np.unique(np.quantile(values, levels, weights=weights, method="inverted_cdf"))
        return self.schema_.decode_column(np.append(values, marginal.values[is_missing]), index)
