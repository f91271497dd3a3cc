"""BTN-Kernels' published update, against the same equations with dense arrays."""

import numpy as np
from numpy.testing import assert_allclose

from bttkm import BTNRegressor
from bttkm.inference.column import Column, Features
from bttkm.inference.gamma import Gamma
from bttkm.inference.likelihoods import GaussianLikelihood, Observations
from bttkm.inference.networks import CP
from bttkm.inference.priors import ZeroMeanPrior
from bttkm.inference.published import PublishedInference
from bttkm.inference.start import initialize_posterior
from bttkm.inference.sweep import Schedule

N, D, R, M, TAU = 30, 4, 3, 2, 5.0


def test_sweep_and_noise_match_published_equations():
    rng = np.random.default_rng(0)
    phi = rng.normal(size=(D, N, M))
    y = rng.normal(size=N)
    W = rng.normal(size=(D, R, M))
    columns = [Column(Features.from_values(values), np.arange(N)) for values in phi]
    posterior = initialize_posterior(CP, columns, list(W.copy()), 0.3)
    observations = Observations(y, np.ones(N))
    noise = GaussianLikelihood(Gamma(1.0, 1.0), TAU)
    engine = PublishedInference(posterior, columns, observations, noise)
    engine.run(ZeroMeanPrior(), Schedule(max_iter=1))

    covariances = np.tile(0.3 * np.eye(R * M), (D, 1, 1))

    def compute_products(factors):
        m = np.einsum("dnm,drm->dnr", phi, W)
        V = np.einsum("dnm,dnk,drmsk->dnrs", phi, phi, covariances.reshape(D, R, M, R, M))
        return m[factors].prod(axis=0), V[factors].prod(axis=0)

    for d in range(D):
        m, V = compute_products(np.arange(D) != d)
        H = m[:, :, None] * m[:, None] + V
        gram = np.einsum("nrs,nm,nk->rmsk", H, phi[d], phi[d]).reshape(R * M, -1)
        covariances[d] = np.linalg.inv(TAU * gram + np.eye(R * M))
        W[d] = (TAU * covariances[d] @ ((y * m.T) @ phi[d]).ravel()).reshape(R, M)
    m, V = compute_products(slice(None))
    assert_allclose([factor.core.mean for factor in posterior.factors], W, atol=1e-10)
    tau = (1 + N / 2) / (1 + (np.sum((y - m.sum(axis=1)) ** 2) + V.sum()) / 2)
    assert_allclose(engine.likelihood.precision, tau)


def test_published_update_shrinks_less_than_exact():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 4))
    y = np.sin(X[:, 0]) * X[:, 1] + X[:, 2] + rng.normal(0, 0.3, 100)
    thesis = {"basis": "power", "prior": "zero", "ard": "plain", "R_max": 8, "M_max": 6}
    exact, published = (
        BTNRegressor(second_moment=second_moment, feature_offset=0.2, random_state=0, **thesis).fit(
            X, y
        )
        for second_moment in ("exact", "published")
    )
    assert published.ranks_ > exact.ranks_
    assert published.score(X, y) > exact.score(X, y)
