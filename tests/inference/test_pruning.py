import numpy as np
import pytest
from reference_engine import (
    ADDITIVE_LEVELS,
    COSINES,
    EXACT_TOLERANCE,
    LEVELS,
    NETWORK_NAMES,
    NOISE_PRIOR,
    ReferenceEngine,
    assert_close,
    get_row_features,
    make_problem,
    make_terms,
    to_dense_core,
)
from scipy import stats

from bttkm.inference import ard, pruning, start
from bttkm.inference.likelihoods import GaussianLikelihood, Observations
from bttkm.inference.networks import NETWORKS, TENSOR_TRAIN
from bttkm.inference.priors import CentredPrior, ZeroMeanPrior
from bttkm.inference.sweep import Inference, Schedule
from bttkm.members.network.defaults import get_default_prior

COVARIANCES = ["full", "slices"]
CORES = [("full", {}), ("slices", {}), ("slices", LEVELS)]


def fit_problem(network_name, covariance, **options):
    inference, terms, _ = make_problem(network_name, prior_mean=True, **options)
    inference.run(ZeroMeanPrior(), Schedule(max_iter=2, covariance=covariance))
    return inference, [term.column for term in terms]


def rebuild_engine(inference, columns):
    return Inference(inference.posterior, columns, inference.observations, inference.likelihood)


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
@pytest.mark.parametrize(
    ("d", "covariance", "options", "feature_indices"),
    [
        *((d, covariance, {}, [0, 2, 3]) for d in range(3) for covariance in COVARIANCES),
        (1, "slices", LEVELS, [0]),
    ],
)
def test_select_features_returns_marginal(network_name, d, covariance, options, feature_indices):
    inference, columns = fit_problem(network_name, covariance, **options)
    factor = inference.posterior.factors[d]
    reference = ReferenceEngine(inference)
    entries = (
        np.arange(reference.means[d].size)
        .reshape(reference.means[d].shape)[..., feature_indices]
        .ravel()
    )
    factor.select_features(np.array(feature_indices))
    assert_close(to_dense_core(factor.core)[1], reference.covariances[d][np.ix_(entries, entries)])
    assert_close(factor.prior_mean.ravel(), reference.prior_means[d].ravel()[entries])

    reference.features[d] *= np.isin(np.arange(reference.means[d].shape[-1]), feature_indices)
    pruned = rebuild_engine(inference, columns)
    assert_close(pruned.mean, reference.compute_moments(reference.features)[0])
    assert_close(pruned.variance, reference.compute_moments(reference.features)[1])


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
@pytest.mark.parametrize(("covariance", "options"), CORES)
def test_norm_pruning_returns_marginal(network_name, covariance, options):
    inference, columns = fit_problem(network_name, covariance, **options)
    posterior = inference.posterior
    bond, core_axes = next(iter(posterior.free_bonds.items()))
    for d, axis in core_axes:
        posterior.factors[d].transform_axis(axis, np.diag([1, 1e-6, 1]))
    reference = ReferenceEngine(inference)
    ZeroMeanPrior(rank_tol=1e-9).prune_ranks(posterior, columns, 1.0, False)
    assert_close(posterior.rank_precisions[bond], reference.lambdas[bond][[0, 2]])
    for d, axis in core_axes:
        mean, covariance = to_dense_core(posterior.factors[d].core)
        before = reference.means[d]
        entries = np.arange(before.size).reshape(before.shape).take([0, 2], axis).ravel()
        assert_close(mean.ravel(), before.ravel()[entries])
        assert_close(covariance, reference.covariances[d][np.ix_(entries, entries)])


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
@pytest.mark.parametrize(("covariance", "options"), CORES)
@pytest.mark.parametrize("constant", [[0], [1, 2], [3], [0, 2, 3], [0, 1, 2, 3]])
def test_constant_core_is_absorbed_without_changing_mean(
    network_name, covariance, options, constant
):
    inference, columns = fit_problem(network_name, covariance, basis=COSINES, **options)
    for d in constant:
        inference.posterior.factors[d].select_features(np.array([0]))
    before = rebuild_engine(inference, columns).mean
    remaining = pruning.drop_constant_cores(inference.posterior)
    assert remaining == ([d for d in range(4) if d not in constant] or [0])
    shrunk = rebuild_engine(inference, columns)
    schedule = Schedule(1, covariance=covariance)
    assert_close(shrunk.mean, before)
    assert np.isfinite(shrunk.run(ZeroMeanPrior(), schedule).elbos).all()


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
@pytest.mark.parametrize(("covariance", "options"), CORES)
def test_absorbing_large_core_rescales_feature_precision(network_name, covariance, options):
    posterior = fit_problem(network_name, covariance, basis=COSINES, **options)[0].posterior
    constant = posterior.factors[1]
    constant.select_features(np.array([0]))
    constant.transform_axis(0, 20 * np.eye(3))
    before = posterior.compute_weighted_squares(2)[0].sum()
    pruning.drop_constant_cores(posterior)
    assert (
        1 / 3 < posterior.compute_weighted_squares(1)[0].sum() / before < 3
    )  # 400 if δ were not rescaled


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(("covariance", "options"), CORES)
def test_centred_prior_prunes_unused_bond_direction(side, covariance, options):
    inputs = [0, 1, 1, 4] if options else [0, 4, 0, 4]
    inference, columns = fit_problem("train", covariance, inputs=inputs, basis=COSINES, **options)
    plane = stats.ortho_group.rvs(3, random_state=0)[:2]
    d, axis = (1, 1) if side == "left" else (2, 0)
    posterior = inference.posterior
    posterior.factors[d].transform_axis(axis, plane.T @ plane)
    before = rebuild_engine(inference, columns).mean
    CentredPrior(rank_tol=1e-13).prune_ranks(posterior, columns, 1.0, True)
    assert len(posterior.rank_precisions[2]) == 2
    assert_close(rebuild_engine(inference, columns).mean, before)


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
@pytest.mark.parametrize("covariance", COVARIANCES)
def test_pruned_centred_fit_matches_reference_moments(network_name, covariance):
    rng = np.random.RandomState(0)
    prior = get_default_prior("centred", "fast", 8)
    X = rng.standard_normal((200, 8))
    f = np.tanh(X[:, 2]) * np.tanh(X[:, 5])
    columns = [term.column for term in make_terms(X, COSINES)]
    posterior, prior_value = prior.initialize_posterior(NETWORKS[network_name], columns, 3, rng)
    observations = Observations(f + 0.05 * rng.standard_normal(200), np.ones(200), -prior_value)
    inference = Inference(posterior, columns, observations, GaussianLikelihood(NOISE_PRIOR, 100.0))
    inference.run(prior, Schedule(60, 1e-6, 3, fixed_noise=False, covariance=covariance))
    assert {2, 5} <= {factor.column_index for factor in posterior.factors} < set(range(8))
    assert np.std(inference.mean - f) < 0.05
    mean, variance = ReferenceEngine(inference).compute_moments(get_row_features(inference))
    assert_close(inference.mean + prior_value, mean)
    assert_close(inference.variance, variance)


@pytest.mark.parametrize("axis", [0, 1])
def test_additive_levels_are_invariant_to_bond_rotation(axis):
    """Pruning rotates a bond, and then the additive entry is no longer the entry [0, 1]."""
    rotation = stats.ortho_group.rvs(3, random_state=0)
    results = []
    for matrix in (np.eye(3), rotation):
        inference, columns = fit_problem("train", "slices", **ADDITIVE_LEVELS)
        posterior = inference.posterior
        posterior.rank_precisions = [
            np.ones(len(precision)) for precision in posterior.rank_precisions
        ]
        posterior.factors[axis].transform_axis(1, matrix)
        posterior.factors[axis + 1].transform_axis(0, matrix)
        rotated = rebuild_engine(inference, columns)
        elbos = rotated.run(
            CentredPrior(), Schedule(2, covariance="slices", solver_tolerance=EXACT_TOLERANCE)
        ).elbos
        results.append((rotated.mean, rotated.variance, elbos))
    for after, before in zip(*results, strict=True):
        assert_close(after, before)


def test_feature_evidence_equals_log_bayes_factor():
    """One core with orthogonal features is linear regression with independent weights."""
    inference = make_problem("train", inputs=[0], basis=COSINES).inference
    columns = inference.columns
    observations = inference.observations
    noise = inference.likelihood
    posterior = start.initialize_posterior(
        TENSOR_TRAIN, columns, [np.zeros((1, 1, 4))], 0.0, 1.0, 2.0
    )
    Inference(posterior, columns, observations, noise).update_cores(ZeroMeanPrior(), Schedule())
    (phi,) = get_row_features(inference)

    def compute_log_evidence(features):
        covariance = features @ features.T / 2.0 + np.eye(40) / noise.precision
        return stats.multivariate_normal(cov=covariance).logpdf(observations.targets)

    expected = [
        compute_log_evidence(phi) - compute_log_evidence(np.delete(phi, m, axis=1))
        for m in range(4)
    ]
    assert_close(ard.compute_feature_evidence(posterior, 0), expected)
