"""Equations 2-23 to 2-41 written with dense arrays, and small problems to compare the engine on."""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.testing import assert_allclose

from bttkm.features.design import BasisConfig, build_terms
from bttkm.features.variables import extract_variables
from bttkm.inference import start
from bttkm.inference.column import Indicators
from bttkm.inference.cores.full import FullCore
from bttkm.inference.cores.levels import LevelCore
from bttkm.inference.cores.slices import SliceCore
from bttkm.inference.gamma import Gamma
from bttkm.inference.gaussian import Tolerance
from bttkm.inference.likelihoods import GaussianLikelihood, Observations
from bttkm.inference.networks import NETWORKS
from bttkm.inference.sweep import Inference

NETWORK_NAMES = ["train", "cp"]
NOISE_PRIOR = Gamma(2.0, 0.1)
EXACT_TOLERANCE = Tolerance(1e-26, 0.0)  # conjugate gradients run until only rounding is left
POWERS = BasisConfig("power", 4, centred=False, offset=0.2)
COSINES = BasisConfig("cosine", 4)
LEVELS = {"categories": [1]}  # the input with three values, as a category
ADDITIVE_LEVELS = LEVELS | {"basis": replace(POWERS, min_level_rows=np.inf)}


class Problem(NamedTuple):
    inference: Inference
    terms: list
    table: np.ndarray


def assert_close(actual, expected, rtol=1e-8):
    """Assert equality to within ``rtol`` times the largest entry of ``expected``."""
    assert_allclose(actual, expected, rtol=0, atol=rtol * np.abs(expected).max())


def make_terms(X, basis, categories=()):
    """Return the terms of ``X``, whose columns at the indices ``categories`` are categorical."""
    types = ["category" if index in categories else "number" for index in range(X.shape[1])]
    return build_terms(extract_variables(X, types, np.ones(len(X))), basis)


def make_mixed_table(rng, row_count):
    """Return inputs with many, three, one, two and many distinct values, and a target."""
    first, last = rng.standard_normal((2, row_count))
    ternary = rng.permutation(row_count) % 3
    binary = rng.permutation(row_count) % 2
    X = np.column_stack([first, ternary, np.full(row_count, 7.0), binary, last])
    return X, np.sin(first) * ternary + binary * last + 0.1 * rng.standard_normal(row_count)


def make_problem(
    network_name,
    seed=0,
    row_count=40,
    inputs=range(5),
    rank=3,
    basis=POWERS,
    prior_mean=False,
    weighted=False,
    categories=(),
    likelihood=None,
    **engine_options,
):
    """Return an engine in a random state, on the columns ``inputs`` of `make_mixed_table`.

    ``prior_mean`` makes W₀ nonzero. With a Bernoulli ``likelihood``, the targets are signs.
    """
    rng = np.random.RandomState(seed)
    network = NETWORKS[network_name]
    X, y = make_mixed_table(rng, row_count)
    X = X[:, list(inputs)]
    weights = rng.choice([0.0, 0.5, 1.0, 3.0], row_count) if weighted else np.ones(row_count)
    terms = make_terms(X, basis, np.flatnonzero(np.isin(inputs, categories)))
    columns = [term.column for term in terms]
    means = start.draw_near_identity_means(network, columns, rank, rng)
    posterior = start.initialize_posterior(network, columns, means, 0.01)
    for factor, mean in zip(posterior.factors, means, strict=True):
        factor.feature_precision = rng.uniform(0.5, 2.0, len(factor.feature_indices))
        if prior_mean:
            factor.prior_mean = mean + 0.2 * rng.standard_normal(mean.shape)
    for bond in posterior.free_bonds:
        posterior.rank_precisions[bond] = rng.uniform(0.5, 2.0, rank)
    if likelihood is None:
        observations = Observations(y, weights)
        likelihood = GaussianLikelihood(NOISE_PRIOR, 50.0)
    else:
        observations = Observations(np.where(y > 0, 1.0, -1.0), weights, 0.3)
    inference = Inference(posterior, columns, observations, likelihood, **engine_options)
    return Problem(inference, terms, X)


def to_dense_features(features):
    """Return φ (U, M). A category has a constant, for its shared slice, and one-hot columns."""
    if isinstance(features, Indicators):
        return np.column_stack([np.ones(len(features)), np.eye(features.n_levels)[features.levels]])
    return features.values


def get_row_features(inference):
    """Return the dense features (N, M) of each core at the training rows."""
    return [to_dense_features(column.features)[column.codes] for column in inference.columns]


class DenseCore(NamedTuple):
    mean: np.ndarray
    covariance: np.ndarray


def to_dense_core(core):
    """Return the mean and full covariance of any core, over the features of `to_dense_features`."""
    if isinstance(core, FullCore):
        return DenseCore(core.mean.copy(), core.compute_covariance())
    if isinstance(core, LevelCore):
        loading = core.loading.reshape(-1, core.loading.shape[-1])
        core = SliceCore(
            np.concatenate([core.shared.mean, core.loading @ core.effects.T], axis=-1),
            np.concatenate([core.shared.covariances, loading @ core.covariances @ loading.T]),
        )
    covariance = np.einsum("mij,mk->imjk", core.covariances, np.eye(len(core.covariances)))
    return DenseCore(core.mean.copy(), covariance.reshape(core.mean.size, -1))


class ReferenceEngine:
    """An independent copy of an engine's state. Cores are (R, R', M), or (R, M) in CP.

    For core d, ``delta_indices[d]`` gives the δ of each feature, and ``free_masks[d]`` marks the
    entries that are weights.
    """

    def __init__(self, inference):
        factors = inference.posterior.factors
        cores = [to_dense_core(factor.core) for factor in factors]
        self.is_tensor_train = inference.posterior.network.name == "train"
        self.features = get_row_features(inference)
        self.means = [core.mean for core in cores]
        self.covariances = [core.covariance for core in cores]
        self.deltas = [factor.feature_precision.copy() for factor in factors]
        self.lambdas = [precision.copy() for precision in inference.posterior.rank_precisions]
        self.targets = inference.observations.targets
        self.weights = inference.observations.weights
        self.tau = inference.likelihood.precision
        self.is_category = [isinstance(column.features, Indicators) for column in inference.columns]
        self.delta_indices = []
        self.free_masks = []
        self.prior_means = []
        for d, (factor, mean) in enumerate(zip(factors, self.means, strict=True)):
            delta_indices = np.arange(mean.shape[-1])
            free_mask = np.ones(mean.shape, bool)
            prior_mean = factor.prior_mean.copy()
            if self.is_category[d]:
                delta_indices = np.minimum(delta_indices, 1)
                prior_mean = prior_mean[..., :1] * (delta_indices == 0)
                if inference.columns[d].features.additive and self.is_tensor_train:
                    free_mask[..., 1:] = False
                    free_mask[0, min(1, mean.shape[1] - 1)] = True
            self.delta_indices.append(delta_indices)
            self.free_masks.append(free_mask)
            self.prior_means.append(prior_mean)

    def get_deltas(self, d):
        """Return the δ of each dense feature of core d."""
        return self.deltas[d][self.delta_indices[d]]

    def compute_log_det(self, d):
        """Return ln det Σ over the free entries of core d."""
        free = self.free_masks[d].ravel()
        return np.linalg.slogdet(self.covariances[d][np.ix_(free, free)])[1]

    def compute_second_moment(self, d):
        """Return E[W ⊗ W] of core d (2-25, 2-26)."""
        mean = self.means[d]
        return (np.outer(mean, mean) + self.covariances[d]).reshape(mean.shape * 2)

    def compute_accumulators(self, core_indices, features, leftwards=False):
        """Return G and H after the cores at ``core_indices`` (2-4, 2-5, 2-24)."""
        row_count = len(features[0])
        rank = 1 if self.is_tensor_train else len(self.lambdas[0])
        G = np.ones((row_count, rank))
        H = np.ones((row_count, rank, rank))
        for d in core_indices:
            phi = features[d]
            second_moment = self.compute_second_moment(d)
            if not self.is_tensor_train:
                G = G * (phi @ self.means[d].T)
                H = H * np.einsum("nm,nk,amck->nac", phi, phi, second_moment)
            elif leftwards:
                G = np.einsum("nb,nm,abm->na", G, phi, self.means[d])
                H = np.einsum("nbd,nm,nk,abmcdk->nac", H, phi, phi, second_moment)
            else:
                G = np.einsum("na,nm,abm->nb", G, phi, self.means[d])
                H = np.einsum("nac,nm,nk,abmcdk->nbd", H, phi, phi, second_moment)
        return G, H

    def compute_moments(self, features):
        """Return E[f] and Var[f] at the rows of ``features``."""
        G, H = self.compute_accumulators(range(len(features)), features)
        return G.sum(axis=1), H.sum(axis=(1, 2)) - G.sum(axis=1) ** 2

    def update_core(self, d, sliced=False):
        """Apply 2-20, 2-23 and 2-27. If ``sliced``, Σ inverts only the diagonal blocks."""
        phi = self.features[d]
        omega = self.tau * self.weights
        size = self.means[d].size
        GL, HL = self.compute_accumulators(range(d), self.features)
        GR, HR = self.compute_accumulators(range(len(self.means) - 1, d, -1), self.features, True)
        if self.is_tensor_train:
            gram = np.einsum("n,nac,nbd,nm,nk->abmcdk", omega, HL, HR, phi, phi)
            shift = np.einsum("n,na,nb,nm->abm", omega * self.targets, GL, GR, phi)
            prior = reduce(np.kron, [self.lambdas[d], self.lambdas[d + 1], self.get_deltas(d)])
        else:
            gram = np.einsum("n,nac,nm,nk->amck", omega, HL * HR, phi, phi)
            shift = np.einsum("n,na,nm->am", omega * self.targets, GL * GR, phi)
            prior = np.kron(self.lambdas[0], self.get_deltas(d))
        free = self.free_masks[d].ravel()
        precision = (gram.reshape(size, size) + np.diag(prior))[np.ix_(free, free)]
        shift = shift.ravel() + prior * self.prior_means[d].ravel()
        self.means[d] = np.zeros(self.free_masks[d].shape)
        self.means[d][self.free_masks[d]] = np.linalg.solve(precision, shift[free])
        if sliced or self.is_category[d]:
            slice_indices = np.arange(size) % phi.shape[1]
            precision = precision * (slice_indices[free, None] == slice_indices[free])
        self.covariances[d] = np.zeros((size, size))
        self.covariances[d][np.ix_(free, free)] = np.linalg.inv(precision)

    def compute_squares(self, d):
        """Return E[(W − W₀)²] of core d (2-30 to 2-32)."""
        variance = self.covariances[d].diagonal().reshape(self.means[d].shape)
        return (self.means[d] - self.prior_means[d]) ** 2 + variance

    def update_deltas(self, g0, h0):
        """Apply 2-34."""
        for d, indices in enumerate(self.delta_indices):
            if self.is_tensor_train:
                rate = np.einsum("a,b,abm->m", *self.lambdas[d : d + 2], self.compute_squares(d))
            else:
                rate = self.lambdas[0] @ self.compute_squares(d)
            count = np.bincount(indices, self.free_masks[d].reshape(-1, len(indices)).sum(axis=0))
            rate = np.bincount(indices, rate)
            self.deltas[d] = np.maximum((g0 + count / 2) / (h0 + rate / 2), 1e-5)

    def update_lambdas(self, c0, d0):
        """Apply 2-29, with R_{d+1} in the shape."""
        lambdas = self.lambdas
        deltas = [self.get_deltas(d) for d in range(len(self.means))]
        squares = [self.compute_squares(d) for d in range(len(self.means))]
        if not self.is_tensor_train:
            rate = sum(map(np.matmul, squares, deltas, strict=True))
            lambdas[0] = np.maximum((c0 + sum(map(len, deltas)) / 2) / (d0 + rate / 2), 1e-5)
            return
        for d in range(1, len(deltas)):
            count = self.free_masks[d - 1].sum(axis=(0, 2)) + self.free_masks[d].sum(axis=(1, 2))
            rate = np.einsum("a,m,abm->b", lambdas[d - 1], deltas[d - 1], squares[d - 1])
            rate += np.einsum("b,m,abm->a", lambdas[d + 1], deltas[d], squares[d])
            lambdas[d] = np.maximum((c0 + count / 2) / (d0 + rate / 2), 1e-5)

    def update_tau(self, a0, b0):
        """Apply 2-37 to 2-41."""
        mean, variance = self.compute_moments(self.features)
        squared_error = self.weights @ ((self.targets - mean) ** 2 + variance)
        self.tau = (a0 + self.weights.sum() / 2) / (b0 + squared_error / 2)

    def run_sweeps(self, prior, schedule):
        """Run Algorithm 1 without pruning."""
        for sweep in range(1, schedule.max_iter + 1):
            for d in range(len(self.means)):
                self.update_core(d, schedule.covariance == "slices")
            self.update_deltas(*prior.feature_prior)
            self.update_lambdas(*prior.rank_prior)
            if not schedule.fixed_noise or sweep == schedule.max_iter:
                self.update_tau(*NOISE_PRIOR)
