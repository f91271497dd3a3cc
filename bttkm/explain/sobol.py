"""The Sobol indices of a prediction, and their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Literal, NamedTuple, cast

import numpy as np
from scipy.special import ndtri, stdtrit

from bttkm.explain.anova import Anova
from bttkm.explain.output import Output
from bttkm.explain.queries import InputDistribution, PairedSample
from bttkm.explain.variances import SwapValues, Variances, compute_grid_variances
from bttkm.families.links import LogLink
from bttkm.model.background import is_in_joint_support
from bttkm.model.classification import ClassificationModel
from bttkm.model.regression import RegressionModel
from bttkm.typing import Array

PROBE_POINT_COUNT = 1024  # at which the link's curvature and the model's errors are evaluated
MAX_EXPONENT = 50.0
MIN_LATENT_RANGE = 1e-9  # a smaller variation of f is rounding error
REPLICATE_COUNT = 4  # independent samples, whose variance gives the sampling error
SAMPLE_CELL_COUNT = 2**16  # pairs × inputs in one replicate
PAIR_COUNT_LIMITS = (128, 8192)
MIN_BUDGET_PAIR_COUNT = 32

type SobolOrder = Literal["first", "total", "pairs"]


class IndexInterval(NamedTuple):
    """Sobol indices, with the ends of their intervals."""

    estimate: Array
    lower: Array
    upper: Array


class _FitError(NamedTuple):
    """The std of the angle ``arcsin √S``, and the model's Var[f] as a fraction of the variance."""

    angle_std: float
    uncertain_fraction: float


@dataclass
class SobolAnalysis:
    """The indices of the response of ``output``: its predicted mean, or its log-odds.

    Second-order indices are computed for the pairs of the sorted ``pair_inputs`` only.
    """

    output: Output
    distribution: InputDistribution
    pair_inputs: Sequence[int] = ()

    def __post_init__(self) -> None:
        self.output = self.output.cover_values(lambda j: self.distribution.marginals[j].values)

    @cached_property
    def replicates(self) -> list[Variances]:
        """The variances of the response: one exact result, or `REPLICATE_COUNT` estimates."""
        slope, is_linear = self.output.fit_response_line(self._probe_latent)
        if is_linear and (variances := self._anova.exact_variances):
            return [slope**2 * variances]
        max_point_count = min(self.output.budget.max_grid_points, self._max_prediction_count)
        if prod(self.distribution.value_counts) <= max_point_count:
            latent = self.output.predict_latent(self.distribution.grid_points)
            response = self.output.model.compute_response(latent)
            return [compute_grid_variances(response, self.distribution)]
        samples = [
            self.distribution.draw_sample(self._pair_count, seed) for seed in range(REPLICATE_COUNT)
        ]
        if is_linear:
            return [slope**2 * self._anova.estimate_variances(sample)[0] for sample in samples]
        estimates = [self._estimate_with_controls(sample, slope) for sample in samples]
        return list(min(zip(*estimates, strict=True), key=_compute_sampling_variance))

    @cached_property
    def variance(self) -> float:
        """The variance of the response."""
        if np.ptp(self._probe_latent) < MIN_LATENT_RANGE:
            return 0.0
        return max(float(np.mean([replicate.overall for replicate in self.replicates])), 0.0)

    def get_variances(self, order: SobolOrder) -> Array:
        """Return the variance components of one ``order``: (D,), or (D, D) for pairs."""
        variances = np.mean([getattr(replicate, order) for replicate in self.replicates], axis=0)
        return np.clip(variances, 0.0, self.variance)

    def compute_interval(self, order: SobolOrder, level: float) -> IndexInterval:
        """Return the indices of one ``order``, with intervals of the probability ``level``.

        An index S is the squared norm of a projection of f, divided by that of f. Errors of
        variance σ² at n rows therefore change the angle ``arcsin √S`` by ``σ / √(n V)``, for any
        index. The error of the fit can also lie entirely inside or outside that projection, so its
        fraction of the variance V is added on both sides, as is the sampling error.
        """
        if not self.variance:
            zeros = self.get_variances(order)
            return IndexInterval(zeros, zeros, zeros + 1.0)
        indices = self.get_variances(order) / self.variance
        probability = 0.5 + level / 2
        margin = self._fit_error.uncertain_fraction
        if (count := len(self.replicates)) > 1:
            estimates = [getattr(part, order) / part.overall for part in self.replicates]
            standard_error = np.std(estimates, axis=0, ddof=1) / np.sqrt(count)
            margin = margin + stdtrit(count - 1, probability) * standard_error
        angle = np.arcsin(np.sqrt(indices))
        angle_margin = ndtri(probability) * self._fit_error.angle_std
        lower = np.sin(np.maximum(angle - angle_margin, 0.0)) ** 2 - margin
        upper = np.sin(np.minimum(angle + angle_margin, np.pi / 2)) ** 2 + margin
        return IndexInterval(indices, np.clip(lower, 0.0, indices), np.clip(upper, indices, 1.0))

    @cached_property
    def _anova(self) -> Anova:
        return Anova(self.output, self.distribution, self.pair_inputs)

    @property
    def _probe(self) -> PairedSample:
        return self.distribution.draw_sample(PROBE_POINT_COUNT, seed=REPLICATE_COUNT)

    @cached_property
    def _probe_latent(self) -> Array:
        return self.output.predict_latent(self._probe.first_points)

    @property
    def _max_prediction_count(self) -> float:
        return min(term.explainer.max_prediction_count for term in self.output.terms)

    @property
    def _pair_count(self) -> int:
        """The size of one replicate, which is a power of 2."""
        input_count = len(self.distribution.marginals)
        count = np.clip(SAMPLE_CELL_COUNT / input_count, *PAIR_COUNT_LIMITS)
        affordable_count = self._max_prediction_count / (2 * REPLICATE_COUNT * (input_count + 1))
        return 2 ** int(np.log2(np.clip(affordable_count, MIN_BUDGET_PAIR_COUNT, count)))

    def _estimate_with_controls(self, sample: PairedSample, slope: float) -> list[Variances]:
        """Return the variances of a nonlinear response, under each available control variate.

        One is ``slope · f``. Under a log link, another is the product of f's main effects.
        """
        model = self.output.model
        with_pairs = bool(self.pair_inputs)
        latent_variances, values = self._anova.estimate_variances(sample)
        sampled = values.map_values(model.compute_response).estimate_variances(with_pairs)
        latent_error = values.estimate_variances(with_pairs) - latent_variances
        estimates = [sampled - slope**2 * latent_error]
        main_effects = self._anova.main_effects
        if model.scale_name == "log" and sum(map(np.ptp, main_effects)) < MAX_EXPONENT:
            product = SwapValues.from_effects(main_effects, sample).map_values(np.exp)
            exact = _compute_product_variances(main_effects, self.distribution, with_pairs)
            scale = float(model.compute_response(self._probe_latent.mean()))
            estimates.append(sampled - scale**2 * (product.estimate_variances(with_pairs) - exact))
        return estimates

    @cached_property
    def _fit_error(self) -> _FitError:
        model = self.output.model
        error_variances = self._probe.apply_cached(_compute_error_variances, model)
        observation_variance, model_variance = error_variances[:, self.output.index] / self.variance
        response = model.compute_response(self._probe_latent)
        deviations = response - response.mean()
        row_count = 1.0
        if background := model.background:
            is_inside = is_in_joint_support(self.distribution.marginals, background.rows)
            row_count = max(background.total_weight * float(background.weights @ is_inside), 1.0)
        leverages = deviations**2 + self.variance
        angle_variance = np.average(observation_variance, weights=leverages) / row_count
        if model.scale_name == "log":
            tail_error = _compute_tail_error(model, self._probe_latent)
            angle_variance += (np.mean(tail_error * deviations) / self.variance) ** 2
        return _FitError(float(np.sqrt(angle_variance)), float(model_variance.mean()))


def _compute_error_variances(
    model: RegressionModel | ClassificationModel, sample: PairedSample
) -> Array:
    return model.compute_error_variances(sample.first_points.table)


def _compute_tail_error(model: RegressionModel | ClassificationModel, latent: Array) -> Array:
    """Return how far a log link's linear tail is below the exponential, up to 1 past its start."""
    link = cast(LogLink, model.link)
    excess = np.clip(latent - link.linear_threshold, 0.0, 1.0)
    return link.compute_slope(latent) * (np.expm1(excess) - excess)


def _compute_sampling_variance(replicates: Sequence[Variances]) -> float:
    return float(np.var([[part.first, part.total] for part in replicates], axis=0).sum())


def _compute_product_variances(
    main_effects: list[Array], distribution: InputDistribution, with_pairs: bool
) -> Variances:
    """Return the variances of ``exp(Σ main_effects)``, a product of independent factors."""
    factors = [np.exp(effect) for effect in main_effects]
    means = np.array([w @ factor for w, factor in zip(distribution.weights, factors, strict=True)])
    relative_variances = distribution.compute_mean_squares(
        [factor / mean - 1.0 for factor, mean in zip(factors, means, strict=True)]
    )
    second_moment = float(np.prod(1.0 + relative_variances))
    return float(means.prod()) ** 2 * Variances(
        overall=second_moment - 1.0,
        first=relative_variances,
        total=second_moment * relative_variances / (1.0 + relative_variances),
        pairs=np.outer(relative_variances, relative_variances) if with_pairs else np.zeros(()),
    )
