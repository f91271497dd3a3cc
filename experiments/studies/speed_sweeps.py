"""The time of one sweep, on one thread and with no pruning."""

from dataclasses import replace
from typing import Any

import numpy as np

from bttkm.data.benchmarks import DatasetUnavailable, load_benchmark
from bttkm.estimators.single import BTTKMRegressor
from bttkm.families.categorical import encode_class_signs
from bttkm.families.links import IdentityLink
from bttkm.features.design import build_terms
from bttkm.features.variables import extract_variables
from bttkm.inference.column import Column
from bttkm.inference.gamma import Gamma
from bttkm.inference.likelihoods import GaussianLikelihood, Observations
from bttkm.inference.sweep import Inference
from bttkm.members.network.trainer import NetworkConfig
from bttkm.resources import limit_blas_threads
from bttkm.typing import Array

from ..baselines import textbook
from ..runner.measure import measure_cpu_seconds, measure_peak_megabytes
from ..runner.models import make_estimator
from ..runner.splits import compose_pair_settings, split_rows
from .synthetic import make_smooth_table


def time_against_textbook(dataset: str, seed: int, budget: float) -> dict[str, Any]:
    """Time a sweep of ``model=bttkm`` on one split's training rows, and the textbook's sweep.

    Both start from the same state. The engine's sweep includes δ, λ, τ and the ELBO, and the
    textbook's updates only the cores. Each is repeated for ``budget`` seconds.
    """
    try:
        X, y, task = load_benchmark(dataset)
    except DatasetUnavailable as error:
        return {"failure": str(error)}
    settings = compose_pair_settings(dataset, "bttkm")
    model = make_estimator(settings.model, settings.get_hyperparameters(), task)
    rows, _ = split_rows(np.arange(len(y)), seed)
    inputs = X.to_numpy(float)[rows]
    targets = y.to_numpy()[rows]
    if task == "regression":
        targets = _standardize_targets(targets)
    else:
        _, (targets,) = encode_class_signs(targets)
    config = model._build_config(*inputs.shape)
    likelihood = model._build_gaussian_likelihood()
    with limit_blas_threads():
        columns = _build_columns(config, inputs)
        inference = _initialize_engine(config, columns, targets, likelihood, seed)
        _run_sweep(inference, config, likelihood)
        state = to_textbook_state(inference, likelihood.precision)
        seconds = measure_cpu_seconds(lambda: _run_sweep(inference, config, likelihood), budget)
        textbook_seconds = measure_cpu_seconds(lambda: textbook.run_sweep(state), budget)
    return {
        "N": len(rows),
        "D": X.shape[1],
        "R": config.rank,
        "M": config.basis.size,
        "seconds": seconds,
        "textbook_seconds": textbook_seconds,
        "speedup": textbook_seconds / seconds,
    }


def to_textbook_state(inference: Inference, noise_precision: float) -> textbook.TextbookState:
    """Return the state of a tensor train's engine with full covariances, in the textbook's form."""
    posterior = inference.posterior
    cores: list[Any] = [factor.core for factor in posterior.factors]
    covariances = []
    for core in cores:
        covariance = core.compute_covariance().reshape(core.mean.shape * 2)
        covariances.append(covariance.transpose(0, 2, 1, 3, 5, 4).reshape(core.mean.size, -1))
    return textbook.TextbookState(
        features=[
            column.compute_matrices(np.eye(column.features.size))[column.codes]
            for column in inference.columns
        ],
        targets=inference.observations.targets,
        noise_precision=noise_precision,
        prior_precisions=[
            posterior.compute_prior_precision(index).swapaxes(1, 2) for index in range(len(cores))
        ],
        means=[core.mean.swapaxes(1, 2) for core in cores],
        covariances=covariances,
    )


def time_at_size(N: int, D: int, R: int, M: int, seed: int, budget: float) -> dict[str, Any]:
    """Return the time and peak memory of a sweep of the default model on continuous inputs.

    The memory excludes that of the data and their features.
    """
    X, y = make_smooth_table(N, D, seed)
    config = BTTKMRegressor(R_max=R, M_max=M)._build_config(N, D)
    likelihood = GaussianLikelihood(Gamma(1.0, 0.1), 10.0)
    targets = _standardize_targets(y)
    engines = []
    with limit_blas_threads():
        columns = _build_columns(config, X)

        def run_first_sweep() -> None:
            engines.append(_initialize_engine(config, columns, targets, likelihood, seed))
            _run_sweep(engines[0], config, likelihood)

        peak_megabytes = measure_peak_megabytes(run_first_sweep)
        seconds = measure_cpu_seconds(lambda: _run_sweep(engines[0], config, likelihood), budget)
    return {"N": N, "D": D, "R": R, "M": M, "seconds": seconds, "peak_mb": peak_megabytes}


def _standardize_targets(y: Array) -> Array:
    return IdentityLink.fit(y, np.ones(len(y))).scale_targets(y)


def _build_columns(config: NetworkConfig, inputs: Array) -> list[Column]:
    config.check_memory(*inputs.shape)
    variables = extract_variables(inputs, ["number"] * inputs.shape[1], np.ones(len(inputs)))
    return [term.column for term in build_terms(variables, config.basis)]


def _initialize_engine(
    config: NetworkConfig,
    columns: list[Column],
    targets: Array,
    likelihood: GaussianLikelihood,
    seed: int,
) -> Inference:
    posterior, prior_value = config.prior.initialize_posterior(
        config.network, columns, config.rank, np.random.RandomState(seed)
    )
    observations = Observations(targets, np.ones(len(targets)), -prior_value)
    return Inference(posterior, columns, observations, likelihood)


def _run_sweep(inference: Inference, config: NetworkConfig, likelihood: GaussianLikelihood) -> None:
    """Run one sweep at the τ of ``likelihood``, which a longer run would keep fixed."""
    inference.likelihood = likelihood
    inference.run(config.prior, replace(config.schedule, max_iter=1))
