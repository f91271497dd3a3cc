"""The contract of a member type: a `Learner` cross-validates and fits it, a `Member` predicts."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from bttkm.features.design import Basis
from bttkm.features.points import Points
from bttkm.members.task import Baseline, Fold, Task
from bttkm.typing import Array


class Member(ABC):
    """One fitted latent function f of the encoded inputs, with its posterior variance.

    A subclass needs only `predict_moments`. The other methods have defaults that it may refine.
    """

    interpolates: ClassVar[bool] = False  # True if its variance vanishes at the training rows
    is_correction: ClassVar[bool] = False  # True if its mean partly corrects the other members

    @abstractmethod
    def predict_moments(self, points: Points) -> tuple[Array, Array]:
        """Return E[f] and Var[f] at each row of ``points``, both of shape (rows,)."""

    def predict_mean(self, points: Points) -> Array:
        """Return E[f] at each row of ``points``."""
        return self.predict_moments(points)[0]

    def sample_functions(self, points: Points, count: int, rng: np.random.RandomState) -> Array:
        """Return ``count`` posterior draws of f, (count, rows), which depend on ``rng`` alone."""
        mean, variance = self.predict_moments(points)
        return mean + rng.standard_normal((count, 1)) * np.sqrt(variance)

    @property
    def weight_count(self) -> int:
        """The number of fitted weights."""
        return 0

    def compute_input_variances(self, input_count: int) -> Array:
        """Return the variance of f that each input causes, interactions included, (D,)."""
        return np.zeros(input_count)

    def compute_effect_curve(self, input_index: int, values: Array) -> tuple[Array, Array]:
        """Return the mean and variance of the centred partial dependence at an input's values."""
        return np.zeros(len(values)), np.zeros(len(values))

    def compute_trend_curve(self, input_index: int, values: Array) -> Array:
        """Return the partial dependence, up to a constant and without a date's periodic part."""
        return self.compute_effect_curve(input_index, values)[0]

    def iter_bases(self) -> Iterator[tuple[int, Basis]]:
        """Yield the input index and the basis of each term that is expanded in a basis."""
        yield from ()

    def compress_covariance(self) -> Self:
        """Return the member with a smaller, coarser covariance, for models of many outputs."""
        return self


class FoldPrediction(NamedTuple):
    """E[f] and Var[f] at a fold's validation rows, which broadcast to (outputs, rows).

    The ``mean`` of a learner with multiple components has a first axis for those.
    """

    mean: Array
    variance: Array


class MemberFit(NamedTuple):
    """The ``members`` of some outputs, fitted to every row. Other outputs use the additive model.

    ``mean_variance`` is the mean of Var[f] over the rows. The fits of one learner are averaged
    with weights proportional to its inverse.
    """

    members: Mapping[int, Member]
    mean_variance: float = 0.0


class MemberSettings(NamedTuple):
    """The hyperparameters that the estimator reports for the member with the largest weight."""

    rank: int = 1
    basis_count: int = 1
    tempering: float = 1.0
    sweeps: int = 1


class Learner(ABC):
    """One candidate of an ensemble: a member type with fixed settings, bound to a `Task`.

    A subclass needs only `predict_folds` and `fit_members`.
    """

    interpolates: ClassVar[bool] = False  # as in `Member`
    compares_families: bool = False  # True if it may be fitted under every family
    min_improvement: float = -np.inf  # the fraction of the loss that it must remove
    is_costly: ClassVar[bool] = False  # True if each fold is a fit, so that it is screened first
    supersedes: Learner | None = None  # an accepted learner that it replaces in the stack

    def __init__(self, task: Task) -> None:
        self.task = task

    @abstractmethod
    def predict_folds(self, folds: Sequence[Fold]) -> list[FoldPrediction]:
        """Predict the validation rows of each fold from a fit without its excluded rows.

        A `bttkm.inference.gaussian.NumericalError` rejects the candidate.
        """

    @abstractmethod
    def fit_members(self, component_weights: Array, max_fit_count: int) -> list[MemberFit]:
        """Fit to ``task.full_dataset``, once or up to ``max_fit_count`` times for an average.

        The stack has combined the components with ``component_weights``, which sum to 1.
        """

    @property
    def baseline_fractions(self) -> Array:
        """For each component, the multiple of the additive model that its predictions include.

        A component is one column of the stack. Most learners have one, which includes none.
        """
        return np.zeros(1)

    @property
    def optimism(self) -> float:
        """The nats by which its out-of-fold log likelihood is too high."""
        return 0.0

    @property
    def settings(self) -> MemberSettings:
        return MemberSettings()

    @property
    def byte_count(self) -> float:
        """The approximate size of one `MemberFit` in a model file."""
        return 0.0

    def estimate_interactions(self) -> Array | None:
        """Return the interaction variance (D, D) of each pair of inputs, if the fit reveals it."""
        return None


class SelectionState(Protocol):
    """The progress of an ensemble's selection, from which a member type proposes its learners."""

    task: Task

    @property
    def baseline(self) -> Baseline: ...

    @property
    def has_additive_member(self) -> bool:
        """Whether ``baseline`` is itself a member of the stack."""

    @property
    def oof_latent(self) -> Array:
        """The stack's f (outputs, rows) at the rows of ``task.validation_mask``."""

    @property
    def unexplained_fraction(self) -> float:
        """The stack's loss, divided by that of a constant."""

    @property
    def improvement_over_additive(self) -> float:
        """The fraction of the additive model's loss that the other accepted members remove.

        It is 1 if no other member has been evaluated, since nothing then speaks against one.
        """

    @property
    def is_noise_free(self) -> bool:
        """Whether a regression's residuals are small enough to be all approximation error."""

    @property
    def interpolates(self) -> bool:
        """Whether an accepted candidate interpolates."""

    @property
    def interactions(self) -> Array:
        """The interaction variance (D, D) of each pair of inputs."""

    def is_accepted(self, learner: Learner) -> bool:
        """Return whether ``learner`` is in the stack."""

    def get_improvement(self, learner: Learner) -> float:
        """Return the fraction of the loss that ``learner`` removed, or 0 if it was screened out."""
