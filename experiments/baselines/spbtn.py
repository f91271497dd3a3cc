"""SP-BTN (Konstantinidis, Xu, Zhao and Mandic, 2022), rebuilt from its description.

The paper maximises a Monte Carlo ELBO. This posterior has closed-form moments, so here Adam
maximises the exact one. With τ free from the start the optimisation ends at f = 0, and with τ fixed
at a high value it overfits a noisy table. So τ is fixed only for a short warm-up. It is then
learned under a tempered likelihood, and the last steps maximise the untempered ELBO.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from bttkm.errors import InputError
from bttkm.inference.gaussian import NumericalError
from bttkm.typing import Array

from ..runner.config import check_counts
from .encoding import make_numeric_encoder
from .spbtn_bound import RowFeatures, StructuredPosterior, compute_elbo, compute_moments

VALIDATION_FRACTION = 0.15
STEP_SIZE = 0.01
WHITENING_RIDGE = 10.0  # divided by τ, so that a noisy fit takes small steps along weak directions
INIT_STD = 0.6


class Candidate(NamedTuple):
    """M, R and the τ of the warm-up."""

    feature_count: int
    rank: int
    tau: float


class CandidateFit(NamedTuple):
    """A candidate's absolute error on the validation rows, its whitener and its posterior."""

    validation_error: float
    whitener: Array
    posterior: StructuredPosterior


@dataclass(repr=False, eq=False)
class SPBTNRegressor(BaseEstimator):
    """Fits each of ``candidates`` on 85 % of the rows, and continues the best one on all rows."""

    candidates: Sequence[Sequence[float]] = ((12, 10, 1e5), (16, 6, 1e5))
    tempering: float = 30.0
    mean_rank: int = 16
    steps: int = 1000
    random_state: int | None = None

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        """Fit ``posterior_`` and ``noise_variance_`` to the standardised target."""
        check_counts(self, "mean_rank", "steps")
        if not (isinstance(self.tempering, int | float) and 0 < self.tempering < np.inf):
            raise InputError(f"model.tempering must be a positive number, not {self.tempering}")
        rng = np.random.default_rng(self.random_state)
        self.encoder_ = make_pipeline(make_numeric_encoder(), MinMaxScaler((-1, 1), clip=True))
        inputs = self.encoder_.fit_transform(X)
        targets = np.asarray(y, float)
        self.centre_ = targets.mean()
        self.scale_ = targets.std() or 1.0
        targets = (targets - self.centre_) / self.scale_

        row_order = rng.permutation(len(targets))
        fits = [
            self._fit_candidate(candidate, inputs, targets, row_order, rng)
            for candidate in self._validate_candidates()
        ]
        _, whitener, posterior = min(fits, key=lambda fit: fit.validation_error)
        features = _compute_powers(inputs, len(whitener))
        maximize = partial(_maximize_objective, features, targets, whitener)
        tempered_elbo = partial(compute_elbo, tempering=self.tempering)
        posterior = maximize(posterior, tempered_elbo, 3 * self.steps // 2, STEP_SIZE)
        self.posterior_ = maximize(posterior, compute_elbo, self.steps // 6, STEP_SIZE / 3)
        mean, variance = compute_moments(self.posterior_, features)
        self.noise_variance_ = np.mean((mean - targets) ** 2 + variance)
        if not np.isfinite(self.noise_variance_):
            raise NumericalError("the product of SP-BTN's factors overflowed")
        self.n_params_ = sum(parameter.size for parameter in self.posterior_)
        return self

    def predict_dist(self, X: pd.DataFrame) -> Any:
        """Return the normal predictive distribution of each row, noise included."""
        features = _compute_powers(self.encoder_.transform(X), len(self.posterior_.features))
        mean, variance = compute_moments(self.posterior_, features)
        std = np.sqrt(variance + self.noise_variance_)
        return stats.norm(self.centre_ + self.scale_ * mean, self.scale_ * std)

    def _fit_candidate(
        self,
        candidate: Candidate,
        inputs: Array,
        targets: Array,
        row_order: np.ndarray,
        rng: np.random.Generator,
    ) -> CandidateFit:
        """Fit ``candidate``, holding out the first `VALIDATION_FRACTION` of ``row_order``."""
        validation_count = 1 + int(VALIDATION_FRACTION * len(targets))
        validation_rows, training_rows = np.split(row_order, [validation_count])
        features = _compute_powers(inputs[training_rows], candidate.feature_count)
        whitener = _compute_whitener(features.values, candidate.tau)
        posterior = _initialize_posterior(
            features.values, whitener, candidate.rank, self.mean_rank, rng
        )
        maximize = partial(_maximize_objective, features, targets[training_rows], whitener)
        warm_up_steps = self.steps // 3
        warm_up_elbo = partial(compute_elbo, tau=candidate.tau)
        tempered_elbo = partial(compute_elbo, tempering=self.tempering)
        posterior = maximize(posterior, warm_up_elbo, warm_up_steps, STEP_SIZE)
        posterior = maximize(posterior, tempered_elbo, self.steps - warm_up_steps, STEP_SIZE)
        validation_features = _compute_powers(inputs[validation_rows], candidate.feature_count)
        errors = compute_moments(posterior, validation_features)[0] - targets[validation_rows]
        return CandidateFit(np.nan_to_num(np.abs(errors).sum(), nan=np.inf), whitener, posterior)

    def _validate_candidates(self) -> list[Candidate]:
        try:
            candidates = [
                Candidate(int(feature_count), int(rank), float(tau))
                for feature_count, rank, tau in self.candidates
            ]
        except TypeError, ValueError:
            candidates = []
        if not candidates or np.min(candidates) <= 0:
            raise InputError("model.candidates must be a list of positive [M, R, precision]")
        return candidates


def _compute_powers(inputs: Array, feature_count: int) -> RowFeatures:
    """Return the unit-norm powers of ``inputs`` (N, D), which lie between −1 and 1."""
    powers = inputs.T[:, None, :] ** np.arange(feature_count)[:, None]
    return RowFeatures.from_values(powers / np.linalg.norm(powers, axis=1, keepdims=True))


def _compute_whitener(phi: Array, tau: float) -> Array:
    """Return P with ``Pᵀ E[φ φᵀ] P ≈ I``. Adam steps along its columns: powers are collinear."""
    second_moment = np.mean(phi @ phi.swapaxes(1, 2), axis=0) / phi.shape[2]
    eigenvalues, eigenvectors = np.linalg.eigh(second_moment)
    return eigenvectors / np.sqrt(eigenvalues + WHITENING_RIDGE / tau)


def _initialize_posterior(
    phi: Array, whitener: Array, rank: int, mean_rank: int, rng: np.random.Generator
) -> StructuredPosterior:
    """Return a posterior near f = 1: the mean's first term fits 1, and the others are noise."""
    input_count, feature_count, _ = phi.shape
    sizes = input_count, rank, feature_count
    inputs, components, whitened = (rng.normal(size=(size, mean_rank)) for size in sizes)
    whitened *= INIT_STD / np.sqrt(whitened.size * max(1, input_count / 8))
    inputs[:, 0] = 1
    components[:, 0] = 1
    whitened[:, 0] = whitener.T @ phi.mean(axis=(0, 2)) * rank ** (-1 / input_count)
    log_stds = (np.full(size, -2.0) for size in sizes)
    return StructuredPosterior(inputs, components, whitener @ whitened, *log_stds)


def _maximize_objective(
    features: RowFeatures,
    targets: Array,
    whitener: Array,
    posterior: StructuredPosterior,
    objective: Callable[..., tuple[float, StructuredPosterior]],
    step_count: int,
    step_size: float,
) -> StructuredPosterior:
    """Run Adam in single precision, with a step size that decays over the last third."""
    features = RowFeatures.from_values(np.ascontiguousarray(features.values, np.float32))
    targets = targets.astype(np.float32)
    ends = np.cumsum([parameter.size for parameter in posterior])
    first_moment = np.zeros(ends[-1])
    second_moment = np.zeros(ends[-1])
    with np.errstate(all="ignore"):
        for step in range(1, step_count + 1):
            _, gradient = objective(posterior, features, targets)
            gradient = gradient._replace(features=whitener.T @ gradient.features)
            flat_gradient = np.concatenate(gradient, axis=None)
            first_moment += 0.1 * (flat_gradient - first_moment)
            second_moment += 0.01 * (flat_gradient**2 - second_moment)
            decay = min(1, 3 * (1 - step / step_count) + 0.02)
            rate = step_size * decay / (1 - 0.9**step)
            flat_update = rate * first_moment / (np.sqrt(second_moment / (1 - 0.99**step)) + 1e-8)
            update = StructuredPosterior._make(
                flat_update[end - parameter.size : end].reshape(parameter.shape)
                for parameter, end in zip(posterior, ends, strict=True)
            )
            update = update._replace(features=whitener @ update.features)
            posterior = StructuredPosterior._make(map(np.add, posterior, update, strict=True))
    return posterior
