"""One latent function f, as a weighted sum of members."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bttkm.features.categorical import LevelBasis
from bttkm.features.points import Points
from bttkm.members.base import Member
from bttkm.typing import Array


class Moments(NamedTuple):
    """The mean of a sum of members, their average Var[f], and the variance of their means."""

    mean: Array
    variance: Array
    between_member_variance: Array

    @classmethod
    def from_members(
        cls,
        means: Array,
        variances: Array,
        weights: Array,
        is_correction: np.ndarray | bool = False,
    ) -> Self:
        """Pool each member's E[f] and Var[f], of shape (members, ...), by their ``weights``.

        The members marked by ``is_correction`` take no part in the variance of the means.
        """
        fractions = weights / (weights.sum() or 1.0)
        peer_weights = np.where(is_correction, 0.0, weights)
        peer_fractions = peer_weights / (peer_weights.sum() or 1.0)
        deviations = means - np.tensordot(peer_fractions, means, 1)
        bias_correction = max(1.0 - peer_fractions @ peer_fractions, 1e-9)
        return cls(
            mean=np.tensordot(weights, means, 1),
            variance=np.tensordot(fractions, variances, 1),
            between_member_variance=np.tensordot(peer_fractions, deviations**2, 1)
            / bias_correction,
        )


@dataclass(frozen=True)
class Ensemble:
    """``f = intercept + Σ weights · members``. The first member is the one that was calibrated."""

    members: list[Member]
    weights: Array
    intercept: float = 0.0

    is_linear = True  # in its members, as exact explanations require

    @classmethod
    def from_member(cls, member: Member) -> Self:
        return cls([member], np.ones(1))

    @property
    def is_correction(self) -> np.ndarray:
        """The mask of the members whose mean is no complete prediction."""
        return np.array([member.is_correction for member in self.members])

    def predict_mean(self, points: Points) -> Array:
        """Return E[f] at each row."""
        means = np.array([member.predict_mean(points) for member in self.members])
        return self.intercept + self._combine_means(means)

    def predict_moments(self, points: Points) -> Moments:
        """Return the pooled moments of all members at each row."""
        moments = self._pool_moments([member.predict_moments(points) for member in self.members])
        return moments._replace(mean=self.intercept + moments.mean)

    def predict_leading_moments(self, points: Points) -> Moments:
        """Return E[f] with the first member's Var[f], which saves computing the others'."""
        leading_mean, variance = self.members[0].predict_moments(points)
        other_means = [member.predict_mean(points) for member in self.members[1:]]
        mean = self.intercept + self._combine_means(np.array([leading_mean, *other_means]))
        return Moments(mean, variance, np.zeros_like(variance))

    def compute_effect_curve(self, input_index: int, values: Array) -> Moments:
        """Return the pooled moments of the centred partial dependence at an input's values."""
        curves = [member.compute_effect_curve(input_index, values) for member in self.members]
        return self._pool_moments(curves)

    def compute_trend_curve(self, input_index: int, values: Array) -> Array:
        """Return the partial dependence, up to a constant and without a date's periodic part."""
        curves = [member.compute_trend_curve(input_index, values) for member in self.members]
        return self.weights @ np.array(curves)

    def compute_input_variances(self, input_count: int) -> Array:
        """Return the variance of f that each input causes, of shape (input_count,)."""
        variances = [member.compute_input_variances(input_count) for member in self.members]
        return self.weights.sum() * self.weights @ np.array(variances)

    def get_random_effect_values(self, input_index: int) -> Array:
        """Return the values of a numeric input that each have a random effect, if any."""
        for member in self.members:
            for index, basis in member.iter_bases():
                is_match = index == input_index and isinstance(basis, LevelBasis)
                if is_match and (values := getattr(basis, "values", None)) is not None:
                    return values
        return np.empty(0)

    def sample_functions(self, points: Points, count: int, rng: np.random.RandomState) -> Array:
        """Return (count, rows) draws of f, each around one member that is chosen by its weight.

        A draw from a complete member stands in for all complete members, so it also varies as their
        means do. A correction adds only its deviation from its mean.
        """
        probabilities = self.weights / self.weights.sum() if len(self.members) > 1 else None
        member_indices = rng.choice(len(self.members), count, p=probabilities)
        peer_weight = self.weights[~self.is_correction].sum()
        samples = np.full((count, len(points)), self.intercept)
        for index in np.flatnonzero(self.is_correction):
            samples += self.weights[index] * self.members[index].predict_mean(points)
        for index in np.unique(member_indices):
            sample_indices = np.flatnonzero(member_indices == index)
            member = self.members[index]
            draws = member.sample_functions(points, len(sample_indices), rng)
            if member.is_correction:
                deviations = draws - member.predict_mean(points)
                samples[sample_indices] = self.predict_mean(points) + deviations
            else:
                samples[sample_indices] += peer_weight * draws
        return samples

    def _pool_moments(self, member_moments: list[tuple[Array, Array]]) -> Moments:
        means, variances = np.array(member_moments).swapaxes(0, 1)
        moments = Moments.from_members(means, variances, self.weights, self.is_correction)
        return moments._replace(mean=self._combine_means(means))

    def _combine_means(self, means: Array) -> Array:
        return self.weights @ means
