"""Partial dependence: the mean prediction over the training rows, with one or two inputs set."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from bttkm.explain.output import Output
from bttkm.explain.queries import GridQuery
from bttkm.explain.shrinkage import compute_min_variance, compute_stacking_bias
from bttkm.features.marginal import Marginal
from bttkm.features.points import Points, make_column_points
from bttkm.model.background import BackgroundData
from bttkm.typing import Array

CURVE_CENTRING_COUNT = 256  # values of the input, over which a curve is centred
SURFACE_CENTRING_COUNT = 32
SLOPE_ROW_COUNT = 256
MIN_SAMPLE_ROW_COUNT = 8
INTERACTION_DRAW_COUNT = 32
INTERACTION_ROW_COUNT = 4


class EffectMoments(NamedTuple):
    """A centred effect's ``mean`` and ``std``, with one axis for each grid."""

    mean: Array
    std: Array


@dataclass(frozen=True)
class PartialDependence:
    """The effects of the one or two inputs in ``grids``, which maps each to its encoded values.

    One instance serves all outputs of a model with this ``background``. ``is_category`` has an
    entry for each input, and ``information`` is the model's `shrinkage.compute_information`.
    """

    grids: dict[int, Array]
    background: BackgroundData
    is_category: Sequence[bool]
    information: Array

    def compute_effect(self, output: Output, on_link_scale: bool = False) -> EffectMoments:
        """Return the centred effect on the response, or on the scale ``output.model.scale_name``.

        It is averaged over the background rows. Members that hold averages over all training rows
        then correct each input's main effect, to first order in the response. An exposure's curve
        on the link's scale is its logarithm.
        """
        if on_link_scale and output.exposure_index in self.grids:
            offset = np.log(self.grids[output.exposure_index])
            return EffectMoments(offset, np.zeros_like(offset))
        output = output.cover_values(lambda j: self.grids.get(j, np.empty(0)))
        if on_link_scale or output.model.scale_name == "log-odds":
            slope = output.model.latent_scale
            mean, sampling_variance = self._average_response(output, slope, None)
        else:
            slope = output.fit_response_line(output.predict_latent(self._slope_points)).slope
            response = output.model.compute_response
            mean, sampling_variance = self._average_response(output, slope, response)
        corrections = []
        variances = []
        for input_index in self.grids:
            corrections.append(self._compute_correction(output, input_index))
            variances.append(self._compute_curve_variance(output, input_index))
        variance = _add_outer(variances)
        if len(self.grids) == 2:
            variance += self._compute_interaction_variance(output)
        mean += slope * _add_outer(corrections)
        local_slope = np.full(mean.shape, slope)
        if output.model.scale_name == "log" and not on_link_scale:
            local_slope += mean.clip(0.0)  # the derivative of exp f is exp f
        errors = [local_slope * np.sqrt(variance), np.sqrt(sampling_variance)]
        if output.exposure_index not in self.grids:
            errors.append(compute_stacking_bias(mean, output.function.weights))
        return EffectMoments(mean, np.hypot.reduce(errors))

    @cached_property
    def _marginals(self) -> dict[int, Marginal]:
        count = CURVE_CENTRING_COUNT if len(self.grids) == 1 else SURFACE_CENTRING_COUNT
        return {j: self.background.get_marginal(j).subsample(count) for j in self.grids}

    @cached_property
    def _query(self) -> GridQuery:
        """The grids, each followed by the values over which it is centred."""
        grids = {j: np.append(grid, self._marginals[j].values) for j, grid in self.grids.items()}
        return GridQuery(self.background, grids)

    @cached_property
    def _slope_points(self) -> Points:
        return Points(self.background.subsample(SLOPE_ROW_COUNT).rows)

    def _centre_values(self, values: Array) -> Array:
        """Return ``values`` (..., *_query.shape) on the grids, less their marginal mean."""
        lengths = [len(grid) for grid in self.grids.values()]
        weights = reduce(np.multiply.outer, [m.weights for m in self._marginals.values()])
        marginal_index: Any = (..., *(slice(length, None) for length in lengths))
        grid_index: Any = (..., *(slice(length) for length in lengths))
        weighted = weights * values[marginal_index]
        centre = weighted.sum(axis=tuple(range(-len(lengths), 0)), keepdims=True)
        return values[grid_index] - centre

    def _average_response(
        self, output: Output, slope: float, response: Callable[[Array], Array] | None
    ) -> tuple[Array, Array]:
        """Return the centred mean of ``response(f)``, or ``slope · f``, and its sampling variance.

        If the budget allows only a sample of the rows, ``slope`` times each term with an exact
        average is a control variate.
        """
        query = self._query
        row_count = len(self.background.rows)
        affordable_count = min(term.explainer.count_affordable_rows(query) for term in output.terms)
        sample = query.subsample_rows(int(np.clip(affordable_count, MIN_SAMPLE_ROW_COUNT, 1e9)))
        mean = np.zeros(query.shape)
        controls = []
        if response is None or sample is not query:
            for term in output.terms:
                if (average := term.explainer.average_grid(query)) is not None:
                    mean += slope * term.weight * average
                    controls.append(term)
        mean = self._centre_values(mean)
        terms = [term for term in output.terms if response or term not in controls]
        if not terms:
            return mean, np.zeros_like(mean)

        first_moment = np.zeros_like(mean)
        second_moment = np.zeros_like(mean)
        for block in sample.blocks:
            latent = np.full((len(block.background.rows), *query.shape), output.function.intercept)
            control = np.zeros(())
            for term in terms:
                values = term.weight * term.explainer.evaluate_grid(block)
                latent += values
                if term in controls:
                    control = control + slope * values
            residuals = self._centre_values(
                (response(latent) if response else slope * latent) - control
            )
            first_moment += np.tensordot(block.background.weights, residuals, 1)
            second_moment += np.tensordot(block.background.weights, residuals**2, 1)
        variance = np.maximum(second_moment - first_moment**2, 0.0)
        sampling_factor = 1.0 / len(sample.background.rows) - 1.0 / row_count
        return mean + first_moment, sampling_factor * variance

    def _compute_correction(self, output: Output, input_index: int) -> Array:
        arguments = (self.grids[input_index], self._marginals[input_index], self.background)
        corrections = [
            term.weight * term.explainer.compute_curve_correction(input_index, *arguments)
            for term in output.terms
        ]
        return np.sum(corrections, axis=0)

    def _compute_curve_variance(self, output: Output, input_index: int) -> Array:
        grid = self.grids[input_index]
        moments = [
            term.explainer.compute_curve_moments(input_index, grid, self.background)
            for term in output.terms
        ]
        variance = output.pool_variances(
            [mean for mean, _ in moments], [variance for _, variance in moments]
        )
        min_variance = compute_min_variance(
            grid,
            self.background.get_marginal(input_index),
            self.is_category[input_index],
            self.information[output.index],
        )
        return np.maximum(variance, min_variance)

    def _compute_interaction_variance(self, output: Output) -> Array:
        """Return the variance, over posterior draws, of the surface less its two main effects."""
        rows = self.background.subsample(INTERACTION_ROW_COUNT)
        query = GridQuery(rows, self.grids)
        draws = output.function.sample_functions(
            Points(query.build_table()), INTERACTION_DRAW_COUNT, np.random.RandomState(0)
        )
        draws = draws.reshape(INTERACTION_DRAW_COUNT, -1, *query.shape)
        surfaces = np.tensordot(draws, rows.weights, (1, 0))
        for axis in (1, 2):
            surfaces -= surfaces.mean(axis=axis, keepdims=True)
        return surfaces.var(axis=0, ddof=1)


def compute_stored_curve(
    output: Output, input_index: int, values: Array, on_link_scale: bool
) -> EffectMoments:
    """Return an effect from the members' training averages, for a model with no background.

    The response is linearised at f = 0.
    """
    model = output.model
    moments = model.functions[output.index].compute_effect_curve(input_index, values)
    points = make_column_points(values, model.ranges.limits.shape[1] - 1)
    mean = moments.mean
    if model.trend:
        contributions = model.trend.compute_contributions(points.table)
        mean = mean + contributions[:, model.trend.input_indices == input_index].sum(axis=1)
    slope = model.latent_scale if on_link_scale else output.fit_response_line(np.zeros(1)).slope
    variance = moments.variance + moments.between_member_variance
    return EffectMoments(slope * mean, slope * np.sqrt(variance))


def _add_outer(curves: Iterable[Array]) -> Array:
    return reduce(np.add.outer, curves)
