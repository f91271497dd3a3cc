"""The candidate for a small table with negligible noise: solved exactly, then rounded to a train.

On such data the sweeps converge slowly, and stop far short of the attainable accuracy.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import hmean

from bttkm.data.dataset import Dataset
from bttkm.families.base import Family
from bttkm.features.averaging import average_rows
from bttkm.features.design import BasisConfig, Term, build_terms
from bttkm.features.function_sets import Polynomials
from bttkm.features.numeric import NumericBasis
from bttkm.features.points import Points
from bttkm.inference.column import Column
from bttkm.inference.cores.isotropic import IsotropicCore
from bttkm.inference.dual import DualPosterior, DualPrior
from bttkm.inference.gaussian import NumericalError
from bttkm.inference.networks import TENSOR_TRAIN
from bttkm.inference.rounding import round_to_tensor_train
from bttkm.inference.smoothness import SMOOTHNESS_PRIORS
from bttkm.members.base import FoldPrediction, Learner, MemberFit, MemberSettings
from bttkm.members.exact.model import ExactTensorTrain, stack_features
from bttkm.members.network.learner import estimate_file_bytes
from bttkm.members.network.model import FittedNetwork
from bttkm.members.task import Fold, Task
from bttkm.resources import limit_blas_threads
from bttkm.tuning import EXACT_VARIANCE_INFLATION, LARGE_IMPROVEMENT, ROUNDING_TOLERANCE
from bttkm.typing import Array

MAX_ROW_COUNT = 2000  # the solve is cubic in the rows
MAX_INPUT_COUNT = 50
MAX_TUNING_CELLS = 5e5  # inputs × rows², for the rows on which the prior is optimised
# Of the true Var[f] at an inducing point: its noise, so that Var[f] does not vanish there.
INDUCING_NOISE_FRACTION = 0.1


class ExactLearner(Learner):
    """Interpolates with ``basis_count`` Legendre polynomials, and rounds to at most ``rank``."""

    interpolates = True
    compares_families = True
    min_improvement = LARGE_IMPROVEMENT
    is_costly = True

    def __init__(self, task: Task, rank: int, basis_count: int) -> None:
        super().__init__(task)
        self._basis_count = basis_count
        terms = build_terms(task.variables, BasisConfig("legendre", basis_count))
        self._problem = _Problem(terms, rank, task.family, task.dataset)
        self._fold_priors: list[DualPrior] = []

    @property
    def settings(self) -> MemberSettings:
        return MemberSettings(self._problem.rank, self._basis_count)

    @property
    def byte_count(self) -> float:
        return estimate_file_bytes(self._problem.terms, self._problem.rank, False)

    def predict_folds(self, folds: Sequence[Fold]) -> list[FoldPrediction]:
        latent_targets, _ = self.task.family.compute_latent_targets(self.task.dataset)
        if not np.isfinite(latent_targets).all():
            raise NumericalError("no finite f reproduces every target")
        results = self.task.run_jobs([partial(self._problem.fit_fold, fold) for fold in folds])
        self._fold_priors += [prior for prior, _ in results]
        return [prediction for _, prediction in results]

    def fit_members(self, component_weights: Array, max_fit_count: int) -> list[MemberFit]:
        priors = self._fold_priors[:max_fit_count]
        return self.task.run_jobs([partial(self._problem.fit_member, prior) for prior in priors])


class _Solution(NamedTuple):
    prior: DualPrior
    posterior: DualPosterior
    member: ExactTensorTrain  # conditioned on the training rows
    leave_one_out_error: float  # mean squared


class _Problem(NamedTuple):
    """The part of a learner that a worker process needs."""

    terms: list[Term]
    rank: int
    family: Family
    dataset: Dataset

    def fit_fold(self, fold: Fold) -> tuple[DualPrior, FoldPrediction]:
        """Optimise each type of prior without ``fold``, and predict the fold with the best one."""
        degrees = _get_polynomial_degrees(self.terms)
        priors = [DualPrior.initialize(index, degrees) for index in range(len(SMOOTHNESS_PRIORS))]
        solution = self._solve_dual(priors, self.dataset.exclude_rows(fold.excluded))
        points = Points(self.dataset.inputs[fold.validation])
        mean, variance = solution.member.predict_moments(points)
        return solution.prior, FoldPrediction(mean[np.newaxis], variance[np.newaxis])

    @limit_blas_threads()
    def fit_member(self, prior: DualPrior) -> MemberFit:
        """Solve on every row, starting from a fold's ``prior``, and inflate the variance.

        The variance is then conditioned on averaged rows, as many as the training rows and
        distributed like them, so that the member holds no training row.
        """
        _, posterior, member, error = self._solve_dual([prior], self.dataset)
        training_rows = member.inducing_points
        row_count = len(training_rows)
        weights = np.full(row_count, 1.0 / row_count)
        points = average_rows(training_rows, weights, self.dataset.column_types, row_count).rows
        variance = posterior.compute_variance(member.compute_features(Points(points)))
        noise = hmean(posterior.noise) + INDUCING_NOISE_FRACTION * variance
        member = replace(
            member,
            inducing_points=points,
            covariances=member.covariances * EXACT_VARIANCE_INFLATION ** (1 / len(self.terms)),
            noise=EXACT_VARIANCE_INFLATION * noise,
        )
        return MemberFit({0: member}, error)

    @limit_blas_threads()
    def _solve_dual(self, priors: list[DualPrior], dataset: Dataset) -> _Solution:
        """Optimise ``priors``, solve under the one with most evidence, and round the mean."""
        rng = np.random.RandomState(0)
        rows = rng.permutation(np.flatnonzero(dataset.weights))
        features = stack_features([_get_row_features(term.column, rows) for term in self.terms])
        targets, weights = self.family.compute_latent_targets(dataset.select_rows(rows))
        offset = float(np.average(targets, weights=weights))
        targets = targets - offset
        subset = slice(int((MAX_TUNING_CELLS / len(self.terms)) ** 0.5))
        optimized = [
            prior.optimize_evidence(features[:, subset], targets[subset], weights[subset])
            for prior in priors
        ]
        _, prior = min(optimized, key=lambda loss_and_prior: loss_and_prior[0])
        posterior = prior.compute_posterior(features, targets, weights)
        coefficients, residuals = posterior.solve_coefficients(targets)
        error = float(np.average(residuals**2, weights=weights))

        factors = [
            padded[:, : term.column.features.size]
            for padded, term in zip(features @ posterior.covariances, self.terms, strict=True)
        ]
        tolerance = ROUNDING_TOLERANCE * error**0.5
        means = round_to_tensor_train(coefficients, factors, self.rank, tolerance, rng)
        cores = [
            _make_core(mean, factor, error, len(self.terms))
            for mean, factor in zip(means, factors, strict=True)
        ]
        network = FittedNetwork.from_cores(TENSOR_TRAIN, cores, self.terms, offset, dataset.weights)
        member = ExactTensorTrain(
            TENSOR_TRAIN,
            network.cores,
            offset,
            dataset.inputs[rows],
            posterior.covariances,
            posterior.noise,
        )
        return _Solution(prior, posterior, member, error)


def _make_core(mean: Array, factor: Array, error: float, core_count: int) -> IsotropicCore:
    """Give ``mean`` independent weights whose variances add ``error / core_count`` to Var[f]."""
    feature_fractions = np.square(factor).mean(axis=0) / np.square(factor).mean()
    feature_fractions = np.minimum(feature_fractions, error)
    normalizer = feature_fractions.sum() * core_count * mean.shape[1] + 1e-300
    return IsotropicCore(mean, np.sqrt(error * feature_fractions / normalizer))


def _get_row_features(column: Column, rows: np.ndarray) -> Array:
    return column.features.multiply(np.eye(column.features.size))[column.codes[rows]]


def _get_polynomial_degrees(terms: list[Term]) -> Array:
    """Return (terms, max features): each feature's polynomial degree, or -1 if it has none."""
    degrees = np.full((len(terms), max(term.column.features.size for term in terms)), -1)
    for term_degrees, (_, basis, _) in zip(degrees, terms, strict=True):
        function_set = basis.functions.function_set if isinstance(basis, NumericBasis) else None
        count = 1 + function_set.degree if isinstance(function_set, Polynomials) else 1
        term_degrees[:count] = np.arange(count)
    return degrees
