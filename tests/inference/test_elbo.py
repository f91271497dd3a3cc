import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_engine import (
    ADDITIVE_LEVELS,
    LEVELS,
    NETWORK_NAMES,
    NOISE_PRIOR,
    ReferenceEngine,
    make_problem,
)
from scipy import stats
from scipy.special import log_expit

from bttkm.inference.gamma import Gamma
from bttkm.inference.likelihoods import BernoulliLikelihood, Observations
from bttkm.inference.priors import FastZeroMeanPrior, ZeroMeanPrior
from bttkm.inference.sweep import Schedule

DRAW_COUNT = 20_000
PRIORS = {"rank_prior": Gamma(2.0, 1.5), "feature_prior": Gamma(1.5, 0.5)}
PLAIN = ZeroMeanPrior(**PRIORS)
GAUGED = FastZeroMeanPrior(**PRIORS)
FIXED_RANKS = ZeroMeanPrior(PLAIN.feature_prior, None)
CENTRED = {"prior_mean": True}


def sample_precisions(prior, count, mean, rng):
    """Draw precisions from q, and return them with ln p − ln q of each draw."""
    shape = prior.shape + count / 2
    q = stats.gamma(shape, scale=np.atleast_1d(mean) / shape)
    draws = q.rvs((DRAW_COUNT, np.size(mean)), random_state=rng)
    ratio = stats.gamma.logpdf(draws, prior.shape, scale=1 / prior.rate) - q.logpdf(draws)
    return draws, ratio.sum(axis=1)


def sample_network(inference, rng, learned_ranks=True):
    """Draw the cores, δ and λ from q. Return f at every row, and ln p − ln q of each draw."""
    reference = ReferenceEngine(inference)
    means = reference.means
    free = reference.free_masks
    lambdas = [np.tile(lam, (DRAW_COUNT, 1)) for lam in reference.lambdas]
    ratio = 0.0
    for bond in (
        (range(1, len(means)) if reference.is_tensor_train else [0]) if learned_ranks else []
    ):
        if reference.is_tensor_train:
            count = free[bond - 1].sum(axis=(0, 2)) + free[bond].sum(axis=(1, 2))
        else:
            count = sum(mask.sum(axis=1) for mask in free)
        lambdas[bond], log_ratio = sample_precisions(
            PLAIN.rank_prior, count, reference.lambdas[bond], rng
        )
        ratio += log_ratio
    f = 1.0
    for d, (group, phi) in enumerate(zip(reference.delta_indices, reference.features, strict=True)):
        count = np.bincount(group[np.nonzero(free[d])[-1]])
        mask = free[d].ravel()
        delta, log_ratio = sample_precisions(PLAIN.feature_prior, count, reference.deltas[d], rng)
        q = stats.multivariate_normal(
            means[d][free[d]], reference.covariances[d][np.ix_(mask, mask)]
        )
        W = np.zeros((DRAW_COUNT, *means[d].shape))
        W[:, free[d]] = flat = q.rvs(DRAW_COUNT, random_state=rng)
        if reference.is_tensor_train:
            precision = np.einsum("sa,sb,sm->sabm", lambdas[d], lambdas[d + 1], delta[:, group])
            slices = np.moveaxis(W @ phi.T, -1, 1)
            f = f @ slices if d else slices
        else:
            precision = np.einsum("sa,sm->sam", lambdas[0], delta[:, group])
            f = f * (W @ phi.T).swapaxes(1, 2)
        log_prior = stats.norm.logpdf(W, reference.prior_means[d], precision**-0.5)[:, free[d]]
        ratio += log_ratio + log_prior.sum(axis=1) - q.logpdf(flat)
    return f.reshape(DRAW_COUNT, len(phi), -1).sum(axis=2) + inference.observations.offset, ratio


def make_small_problem(network_name, **options):
    return make_problem(
        network_name, row_count=12, inputs=[0, 1, 3], rank=2, weighted=True, **options
    ).inference


@pytest.mark.parametrize(
    ("network_name", "options", "prior", "covariance"),
    [
        ("train", {}, PLAIN, "full"),
        ("train", {}, GAUGED, "full"),
        ("train", CENTRED, FIXED_RANKS, "full"),
        ("cp", {}, PLAIN, "full"),
        ("cp", CENTRED, PLAIN, "full"),
        ("train", {}, GAUGED, "slices"),
        ("train", CENTRED, FIXED_RANKS, "slices"),
        ("cp", CENTRED, PLAIN, "slices"),
        ("train", LEVELS, GAUGED, "full"),
        ("train", LEVELS | CENTRED, FIXED_RANKS, "slices"),
        ("train", ADDITIVE_LEVELS | CENTRED, PLAIN, "slices"),
        ("cp", LEVELS | CENTRED, PLAIN, "slices"),
    ],
)
def test_elbo_matches_monte_carlo(network_name, options, prior, covariance):
    inference = make_small_problem(network_name, **options)
    rng = np.random.RandomState(0)
    schedule = Schedule(fixed_noise=False, max_iter=2, covariance=covariance)
    elbo = inference.run(prior, schedule).elbos[-1]
    f, ratio = sample_network(inference, rng, prior.rank_prior is not None)
    y, weight, _ = inference.observations
    tau, log_ratio = sample_precisions(
        NOISE_PRIOR, weight.sum(), inference.likelihood.precision, rng
    )
    estimates = ratio + log_ratio + stats.norm.logpdf(y, f, tau**-0.5) @ weight
    assert stats.sem(estimates) < 0.06
    assert abs(elbo - estimates.mean()) < 4 * stats.sem(estimates)


@pytest.mark.parametrize("network_name", NETWORK_NAMES)
def test_bernoulli_elbo_is_slightly_below_monte_carlo(network_name):
    inference = make_small_problem(network_name, prior_mean=True, likelihood=BernoulliLikelihood())
    elbo = inference.run(PLAIN, Schedule(max_iter=3)).elbos[-1]
    f, ratio = sample_network(inference, np.random.RandomState(0))
    labels = inference.observations
    estimates = ratio + log_expit(labels.targets * f) @ labels.weights
    assert 0 < estimates.mean() - elbo < 0.1 * labels.weights.sum()


def test_bernoulli_elbo_is_exact_at_zero_variance():
    f = np.linspace(-30, 30, 13)
    labels = Observations(np.sign(np.cos(f)), np.arange(13.0))
    exact = log_expit(labels.targets * f) @ labels.weights
    assert BernoulliLikelihood().compute_elbo(labels, f, np.zeros(13)) == pytest.approx(
        exact, rel=1e-10
    )


@settings(max_examples=160, deadline=None, derandomize=True, database=None)
@given(
    network_name=st.sampled_from(NETWORK_NAMES),
    seed=st.integers(0, 10_000),
    row_count=st.integers(6, 60),
    inputs=st.lists(st.integers(0, 4), min_size=1, max_size=5),
    rank=st.integers(1, 4),
    options=st.fixed_dictionaries(
        {"prior_mean": st.booleans(), "weighted": st.booleans()},
        optional={"likelihood": st.just(BernoulliLikelihood())},
    ),
    levels=st.sampled_from([{}, LEVELS, ADDITIVE_LEVELS]),
    covariance=st.sampled_from(["full", "slices"]),
    prior=st.sampled_from([Gamma(1e-6, 1e-6), Gamma(1e-2, 1e-3), Gamma(3.0, 1.0)]),
    fixed_noise=st.booleans(),
)
def test_elbo_never_decreases_under_plain_updates(
    network_name, seed, row_count, inputs, rank, options, levels, covariance, prior, fixed_noise
):
    inference = make_problem(
        network_name, seed, row_count, inputs, rank, **options | levels
    ).inference
    schedule = Schedule(fixed_noise=fixed_noise, max_iter=8, tol=0, covariance=covariance)
    elbos = inference.run(ZeroMeanPrior(prior, prior), schedule).elbos
    assert len(elbos) == 8
    assert np.diff(elbos).min() > -1e-9 * np.abs(elbos).max()
