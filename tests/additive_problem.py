"""A small additive model in a partly converged state, with its dense design matrix."""

from typing import NamedTuple

import numpy as np
from reference_engine import COSINES, make_terms, to_dense_features

from bttkm.features.design import BasisConfig, Term
from bttkm.inference.additive import AdditiveDesign, AdditivePosterior
from bttkm.inference.gamma import Gamma
from bttkm.inference.likelihoods import GaussianLikelihood, Observations


class AdditiveInputs(NamedTuple):
    terms: list[Term]
    X: np.ndarray


class AdditiveProblem(NamedTuple):
    posterior: AdditivePosterior
    design: AdditiveDesign
    observations: Observations
    inputs: AdditiveInputs
    design_matrix: np.ndarray


def make_additive_problem(level_count, steps=1, weighted=True):
    """Return the posterior after ``steps`` updates on 200 rows.

    The inputs are two categories of ``level_count`` levels, a number that has missing values and
    two effects, and a boolean.
    """
    rng = np.random.RandomState(0)
    first, second = rng.randint(level_count, size=(2, 200))
    x = rng.standard_normal(200)
    X = np.column_stack([first, np.where(x > 1.5, np.nan, x), second, rng.rand(200) < 0.3])
    y = np.sin(first) + np.sin(2 * x) + x + np.cos(second) + X[:, 3] + 0.3 * rng.randn(200)
    weights = rng.choice([0.0, 0.5, 1.0, 3.0], 200) if weighted else np.ones(200)
    terms = make_terms(X, COSINES, [0, 2, 3]) + make_terms(X, BasisConfig("polynomial", 2))[1:2]
    design = AdditiveDesign([term.column for term in terms], np.array([0, 1, 0, 0, 2]))
    observations = Observations(y, weights, 0.4)
    posterior = AdditivePosterior.initialize(design, GaussianLikelihood(Gamma(1e-6, 1e-6), 5.0))
    for _ in range(steps):
        posterior = posterior.update(design, observations)
    design_matrix = build_design_matrix(terms, design, X)
    return AdditiveProblem(posterior, design, observations, AdditiveInputs(terms, X), design_matrix)


def build_design_matrix(terms, design, X):
    """Return the dense features of ``X``, in the order of the weights of ``design``."""
    blocks = [np.ones((len(X), 1))]
    for effect_index in design.dense + design.sparse:
        term = terms[effect_index]
        features = term.basis.compute_features(X[:, term.variable.input_index])
        blocks.append(to_dense_features(features)[:, 1:])
    return np.hstack(blocks)
