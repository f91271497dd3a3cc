"""The next design points: those that reduce the variance most, or have the best expected result."""

import numpy as np
from scipy.special import erfcx, ndtr

from bttkm.explain.novelty import (
    compute_separations,
    compute_training_separations,
    select_new_candidate,
)
from bttkm.explain.region import Region
from bttkm.explain.surrogate import DesignPoints, SurrogatePosterior
from bttkm.model.background import is_in_joint_support
from bttkm.typing import Array

MIN_CANDIDATE_COUNT = 2048
REFERENCE_POINT_COUNT = 1024
PARENT_COUNT = 8  # the best candidates, around which each round of the local search samples
NEIGHBOUR_COUNT = 256
SEARCH_STEP_SIZES = (0.3, 0.3, 0.1, 0.03, 0.01)
MAX_SEARCH_COUNT = 8  # the later points of a batch are chosen among the existing candidates


def suggest_exploration(
    posteriors: list[SurrogatePosterior], region: Region, count: int, rng: np.random.RandomState
) -> Array:
    """Return ``count`` encoded rows. Each most reduces the mean variance of the predictions.

    The reductions are relative, and summed over ``posteriors``, which has one for each target.
    """
    unit_points = region.sample_unit_points(max(MIN_CANDIDATE_COUNT, 4 * count), rng)
    table = region.map_unit_points(unit_points)
    reference_table = region.sample_rows(REFERENCE_POINT_COUNT, rng)
    reductions = [_VarianceReduction(posterior, table, reference_table) for posterior in posteriors]
    background = posteriors[0].model.background
    training_rows = background.design.rows if background and background.design else table[:0]
    training_separations = compute_separations(table, training_rows, region)
    chosen_separations = np.ones(len(table))
    indices: list[int] = []
    for _ in range(count):
        scores = np.sum([reduction.compute_scores() for reduction in reductions], axis=0)
        index = select_new_candidate(scores, training_separations, chosen_separations, len(indices))
        indices.append(index)
        separations = compute_separations(table, table[[index]], region)
        chosen_separations = np.minimum(chosen_separations, separations)
        for reduction in reductions:
            reduction.condition_on_candidate(index)
    return table[indices]


class _VarianceReduction:
    """The posterior covariance between the predictions at reference points and f at candidates."""

    def __init__(self, posterior: SurrogatePosterior, table: Array, reference_table: Array) -> None:
        self._posterior = posterior
        self._candidates = posterior.make_points(table)
        moments = posterior.predict_moments(self._candidates)
        self._variance = moments.variance
        self._whitened = moments.whitened_covariance

        reference_points = posterior.make_points(reference_table)
        reference = posterior.predict_moments(reference_points)
        link = posterior.model.link
        slopes = np.full(len(reference_table), link.compute_slope(reference.mean) / link.scale)
        self._covariance = posterior.compute_prior_covariance(reference_points, self._candidates)
        self._covariance -= reference.whitened_covariance.T @ self._whitened
        self._covariance *= (slopes / np.sqrt(slopes**2 @ reference.variance))[:, np.newaxis]

    def compute_scores(self) -> Array:
        """Return the fraction of the reference points' variance that each candidate removes."""
        squared_norms = np.einsum("rc,rc->c", self._covariance, self._covariance)
        return squared_norms / (np.maximum(self._variance, 0.0) + self._posterior.noise_variance)

    def condition_on_candidate(self, index: int) -> None:
        """Update the covariances for an observation at the candidate ``index``."""
        std = np.sqrt(max(self._variance[index], 0.0) + self._posterior.noise_variance)
        point = self._candidates.select_rows([index])
        prior_covariance = self._posterior.compute_prior_covariance(point, self._candidates)[0]
        update = (prior_covariance - self._whitened[:, index] @ self._whitened) / std
        self._covariance -= np.outer(self._covariance[:, index] / std, update)
        self._variance = self._variance - update**2
        self._whitened = np.vstack([self._whitened, update])


def suggest_improvement(
    posterior: SurrogatePosterior,
    region: Region,
    count: int,
    sign: float,
    rng: np.random.RandomState,
) -> Array:
    """Return ``count`` encoded rows. Each maximises the expected improvement of ``sign · f``.

    ``posterior`` is conditioned on each row in turn, with its mean as the result.
    """
    unit_points = region.sample_unit_points(max(MIN_CANDIDATE_COUNT, 4 * count), rng)
    candidates = posterior.make_points(region.map_unit_points(unit_points))
    training_separations = compute_training_separations(candidates.table, posterior.model, region)
    chosen = np.empty((0, unit_points.shape[1]))

    def score_points(points: DesignPoints, incumbent: float) -> Array:
        moments = posterior.predict_moments(points)
        return _compute_log_improvement(sign * moments.mean - incumbent, np.sqrt(moments.variance))

    for chosen_count in range(count):
        incumbent = _find_incumbent(posterior, region, candidates, sign)
        scores = score_points(candidates, incumbent)
        for step_size in SEARCH_STEP_SIZES if chosen_count < MAX_SEARCH_COUNT else ():
            new_unit_points = _sample_neighbours(unit_points, scores, step_size, rng)
            new_points = posterior.make_points(region.map_unit_points(new_unit_points))
            separations = compute_training_separations(new_points.table, posterior.model, region)
            unit_points = np.vstack([unit_points, new_unit_points])
            candidates = candidates.append_rows(new_points)
            training_separations = np.append(training_separations, separations)
            scores = np.append(scores, score_points(new_points, incumbent))
        chosen_separations = compute_separations(candidates.table, chosen, region)
        index = select_new_candidate(scores, training_separations, chosen_separations, chosen_count)
        point = candidates.select_rows([index])
        posterior.condition_on_mean(point)
        chosen = np.vstack([chosen, point.table])
    return chosen


def _find_incumbent(
    posterior: SurrogatePosterior, region: Region, candidates: DesignPoints, sign: float
) -> float:
    """Return the largest ``sign · f`` observed in ``region``, or else the candidates' median."""
    is_inside = is_in_joint_support(region.marginals, posterior.observed.table)
    if not is_inside.any():
        return float(np.median(sign * posterior.predict_moments(candidates).mean))
    return float(np.max(sign * posterior.predict_moments(posterior.observed).mean[is_inside]))


def _sample_neighbours(
    unit_points: Array, scores: Array, step_size: float, rng: np.random.RandomState
) -> Array:
    """Return copies of the best ``unit_points``, with about half of their coordinates perturbed."""
    parents = unit_points[rng.choice(np.argsort(-scores)[:PARENT_COUNT], NEIGHBOUR_COUNT)]
    steps = step_size * rng.standard_normal(parents.shape)
    steps *= rng.exponential(size=(NEIGHBOUR_COUNT, 1))
    is_perturbed = rng.uniform(size=parents.shape) < 0.5
    return np.clip(parents + np.where(is_perturbed, steps, 0.0), 0.0, 1.0)


def _compute_log_improvement(mean: Array, std: Array) -> Array:
    """Return ``ln E[max(N(mean, std²), 0)]``, which is finite even where the mean underflows."""
    z = np.clip(mean / std, -1e6, 1e12)
    negative = np.minimum(z, 0.0)
    scaled_tail = 0.5 * negative * erfcx(-negative / np.sqrt(2.0)) + (2 * np.pi) ** -0.5
    lower_branch = np.log(scaled_tail) - negative**2 / 2
    positive = np.maximum(z, 0.0)
    density = np.exp(-(positive**2) / 2) / np.sqrt(2 * np.pi)
    upper_branch = np.log(positive * ndtr(positive) + density)
    return np.log(std) + np.where(z < 0.0, lower_branch, upper_branch)
