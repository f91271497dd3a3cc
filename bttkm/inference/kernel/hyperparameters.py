"""MAP estimation of the kernel's hyperparameters, by Adam on mini-batch marginal likelihoods."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bttkm.inference.kernel.covariance import DECAY_RATES, Covariance
from bttkm.inference.kernel.embedding import BlockType, Embedding
from bttkm.inference.kernel.marginal_likelihood import (
    Batch,
    compute_gradient,
    pack_parameters,
    unpack_parameters,
)
from bttkm.inference.kernel.settings import DEFAULT_SETTINGS, KernelSettings
from bttkm.typing import Array

MAX_SAMPLE_ROWS = 10_000  # the batches are drawn from a sample of this size
MOMENTUM_DECAY = 0.8
SQUARE_DECAY = 0.95
AVERAGED_STEP_FRACTION = 0.4
LOG_AMPLITUDE_PRIOR_STD = 3.0
INITIAL_NOISE_VARIANCE = 0.2  # of targets with a mean square of 1
MIN_LOG_PARAMETER = -30.0
MAX_RESTARTS = 2
RESTART_NOISE_RATIO = 1e-3  # a smaller noise-to-signal ratio may be limited by the step count
MIN_RELATIVE_WEIGHT = 1e-12  # keeps a row's noise variance finite in float32


class _Objective(NamedTuple):
    """The log posterior: ``tempering`` times the log likelihood of ``sample``, plus the log prior.

    ``center_probabilities`` (rows,) select the centre of a batch of neighbours.
    """

    embedding: Embedding
    sample: Batch
    center_probabilities: Array
    prior_mean: Array
    tempering: float


def fit_covariance(
    table: Array,
    is_category: Array,
    targets: Array,
    weights: Array,
    rng: np.random.Generator,
    *,
    groups: Array | None = None,
    input_variances: Array | None = None,
    priorities: Array | None = None,
    tempering: float = 1.0,
    initial: Covariance | None = None,
    settings: KernelSettings = DEFAULT_SETTINGS,
) -> Covariance:
    """Fit the embedding and the hyperparameters that all outputs share.

    Parameters
    ----------
    table : (rows, D)
        Encoded inputs: NaN is missing, and a category holds level indices.
    is_category : (D,) bool
    targets : (outputs, rows)
        Their prior mean is zero.
    weights : (rows,)
        A row's noise variance is inversely proportional to its weight. Weight 0 omits it.
    groups : (rows,) int, optional
        Rows of one group share a random effect.
    input_variances : (D,), optional
        The variance that a simpler model attributes to each input. It sets the prior mean of the
        ARD weights.
    priorities : (rows,), optional
        Proportional to the probability that a row is the centre of a batch of neighbours.
    tempering : float
        The exponent of the likelihood.
    initial : Covariance, optional
        An earlier result to continue from. Its embedding is kept.
    """
    rows = np.flatnonzero(weights > MIN_RELATIVE_WEIGHT * weights.max())
    if len(rows) > MAX_SAMPLE_ROWS:
        rows = rng.choice(rows, MAX_SAMPLE_ROWS, replace=False)
    embedding = initial.embedding if initial else Embedding.fit(table[rows], is_category)
    mean_weight = float(weights[rows].mean())
    mean_square = np.average(np.square(targets[:, rows]).mean(axis=0), weights=weights[rows])
    target_variance = float(mean_square) or 1.0
    sample = Batch(
        points=embedding.embed_rows(embedding.standardize_table(table[rows])),
        targets=targets[:, rows] / np.sqrt(target_variance),
        weights=weights[rows] / mean_weight,
        groups=None if groups is None else groups[rows],
    )

    center_rates = np.ones(len(rows)) if priorities is None else priorities[rows] + 1e-300
    objective = _Objective(
        embedding=embedding,
        sample=sample,
        center_probabilities=center_rates / center_rates.sum(),
        prior_mean=_compute_prior_mean(embedding, input_variances, settings),
        tempering=tempering * np.sqrt(len(targets)),
    )

    # The unit of each parameter, in the order of `pack_parameters`.
    units = np.full(len(objective.prior_mean), target_variance)
    units[: len(embedding.layout.block_inputs)] = 1.0
    units[-2] *= mean_weight
    log_units = np.log(units)
    log_parameters = pack_parameters(initial) - log_units if initial else objective.prior_mean
    for _ in range(1 + MAX_RESTARTS):
        log_parameters = _run_adam(objective, log_parameters, rng, settings)
        if unpack_parameters(embedding, log_parameters).noise_variance > RESTART_NOISE_RATIO:
            break
    covariance = unpack_parameters(embedding, log_parameters + log_units)
    return replace(covariance, group_variance=0.0) if groups is None else covariance


def _compute_prior_mean(
    embedding: Embedding, input_variances: Array | None, settings: KernelSettings
) -> Array:
    """Return log parameters under which D² and the prior variance are of order 1."""
    layout = embedding.layout
    inputs = np.unique(layout.block_inputs)
    block_weights = np.full(len(layout.block_inputs), 0.5 / max(len(inputs), 1))
    block_weights[np.isin(layout.block_types, [BlockType.SCORE, BlockType.RANK])] *= 0.5
    block_weights[layout.block_types == BlockType.RAMPS] *= settings.initial_ramp_weight
    if input_variances is not None and input_variances[inputs].any():
        deviations = np.sqrt(input_variances)
        relevance = deviations[layout.block_inputs] / deviations[inputs].mean()
        floor = settings.min_initial_relevance
        block_weights *= floor + (1.0 - floor) * relevance
    amplitudes = 0.125 / np.sqrt(DECAY_RATES)
    variances = [INITIAL_NOISE_VARIANCE, INITIAL_NOISE_VARIANCE]
    return np.log(np.concatenate([block_weights, amplitudes, variances]))


def _run_adam(
    objective: _Objective,
    log_parameters: Array,
    rng: np.random.Generator,
    settings: KernelSettings,
) -> Array:
    """Minimise the negative log posterior from ``log_parameters``, and average the last iterates.

    Random batches, which determine the smooth terms, alternate with batches of neighbours, which
    determine the rough terms and the noise.
    """
    embedding, sample, center_probabilities, prior_mean, tempering = objective
    row_count = len(sample.weights)
    batch_size = min(settings.batch_size, row_count)
    likelihood_scale = tempering * row_count / batch_size
    block_count = len(embedding.layout.block_inputs)
    squared_features = np.square(sample.points.features)
    momentum = np.zeros_like(log_parameters)
    mean_square = np.zeros_like(log_parameters)
    iterates = []
    for step in range(1, settings.step_count + 1):
        covariance = unpack_parameters(embedding, log_parameters)
        if batch_size == row_count:
            rows = np.arange(row_count)
        elif step % 2:
            rows = rng.choice(row_count, batch_size, replace=False)
        else:
            center = int(rng.choice(row_count, p=center_probabilities))
            distances = _compute_distances_from_row(covariance, sample, squared_features, center)
            rows = np.argpartition(distances, batch_size)[:batch_size]
        gradient = likelihood_scale * compute_gradient(covariance, sample.select_rows(rows))
        gradient += _compute_prior_gradient(log_parameters - prior_mean, block_count, settings)

        momentum += (1.0 - MOMENTUM_DECAY) * (gradient - momentum)
        mean_square += (1.0 - SQUARE_DECAY) * (gradient**2 - mean_square)
        root_mean_square = np.sqrt(mean_square / (1.0 - SQUARE_DECAY**step))
        direction = momentum / (1.0 - MOMENTUM_DECAY**step) / (root_mean_square + 1e-8)
        log_parameters = log_parameters - settings.learning_rate * direction
        log_parameters = np.maximum(log_parameters, MIN_LOG_PARAMETER)
        iterates.append(log_parameters)
    averaged_count = int(np.ceil(AVERAGED_STEP_FRACTION * len(iterates)))
    return np.mean(iterates[-averaged_count:], axis=0)


def _compute_distances_from_row(
    covariance: Covariance, sample: Batch, squared_features: Array, row: int
) -> Array:
    """Return D² from ``row`` to each row of ``sample``, up to an additive constant."""
    features, levels = sample.points
    column_weights = covariance.column_scales**2
    distances = squared_features @ column_weights
    distances -= features @ (2.0 * column_weights * features[row])
    return distances + (levels != levels[row]) @ covariance.mismatch_distances


def _compute_prior_gradient(deviations: Array, block_count: int, settings: KernelSettings) -> Array:
    """Return the negative log prior's gradient at ``deviations`` from the prior mean.

    The log block weights are Gaussian about a common free shift, and the log amplitudes are
    Gaussian. The noise and group variances have a flat prior.
    """
    gradient = np.zeros_like(deviations)
    if block_count:
        centered = deviations[:block_count] - deviations[:block_count].mean()
        gradient[:block_count] = centered / settings.log_weight_prior_std**2
    gradient[block_count:-2] = deviations[block_count:-2] / LOG_AMPLITUDE_PRIOR_STD**2
    return gradient
