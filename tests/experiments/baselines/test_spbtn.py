import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bttkm.errors import InputError
from bttkm.experiments.baselines.spbtn import SPBTNRegressor
from bttkm.experiments.baselines.spbtn_bound import (
    RowFeatures,
    StructuredPosterior,
    compute_elbo,
    compute_moments,
)

D, R, M, K, N = 3, 2, 4, 5, 7


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    shapes = [(D, K), (R, K), (M, K), D, R, M]
    parts = [rng.normal(size=shape) for shape in shapes]
    posterior = StructuredPosterior(
        *(0.8 * p for p in parts[:3]), *(0.2 * p - 0.3 for p in parts[3:])
    )
    return posterior, 0.5 * rng.normal(size=(D, M, N)), rng.normal(size=N)


def test_closed_forms_match_monte_carlo(problem):
    posterior, phi, y = problem
    mean = np.einsum("dk,rk,mk->drm", *posterior[:3])
    q = stats.norm(mean, np.einsum("d,r,m->drm", *map(np.exp, posterior[3:])))
    W = q.rvs((100_000, D, R, M), random_state=0)
    f = (W @ phi).prod(axis=1).sum(axis=1)
    np.testing.assert_allclose(
        compute_moments(posterior, RowFeatures.from_values(phi)),
        [f.mean(0), f.var(0)],
        rtol=0.05,
        atol=0.06,
    )
    joint = stats.norm(f, 0.5).logpdf(y).sum(1) + stats.norm.logpdf(W).sum((1, 2, 3))
    expected = joint.mean() + q.entropy().sum()
    assert compute_elbo(posterior, RowFeatures.from_values(phi), y, 4.0)[0] == pytest.approx(
        expected, rel=0.01
    )


@pytest.mark.parametrize(("tau", "tempering"), [(4.0, 1.0), (None, 1.0), (None, 30.0)])
def test_gradient_matches_finite_differences(problem, tau, tempering):
    posterior, phi, y = problem
    value, gradient = compute_elbo(posterior, RowFeatures.from_values(phi), y, tau, tempering)
    for name, part in posterior._asdict().items():
        step = 1e-7 * np.random.default_rng(1).normal(size=part.shape)
        perturbed = posterior._replace(**{name: part + step})
        change = compute_elbo(perturbed, RowFeatures.from_values(phi), y, tau, tempering)[0] - value
        assert change == pytest.approx(np.sum(getattr(gradient, name) * step), rel=1e-4)


@pytest.mark.parametrize("noise", [0.1, 0.5])
def test_same_settings_fit_low_and_high_noise(noise):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (800, 4)))
    f = np.sin(2 * X[0]) + X[1] * X[2]
    y = f + noise * rng.normal(size=len(f))
    model = SPBTNRegressor([(12, 6, 1e4)], random_state=0).fit(X[:400], y[:400])
    dist = model.predict_dist(X[400:])
    assert np.std(dist.mean() - f[400:]) < 0.8 * noise
    assert np.median(dist.std()) == pytest.approx(noise, rel=0.3)


@pytest.mark.parametrize("keys", [{"tempering": 0}, {"tempering": "x"}, {"candidates": [[3, 2]]}])
def test_invalid_setting_is_named(keys):
    with pytest.raises(InputError, match=f"model.{next(iter(keys))}"):
        SPBTNRegressor(**keys).fit(pd.DataFrame(np.eye(9)), pd.Series(range(9)))
