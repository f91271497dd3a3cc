"""A `Family` and a `Member` that are defined outside the package work like the built-in ones."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_models import (
    compute_coverage,
    get_members,
    make_classifier,
    make_regressor,
    predict_moments,
    reload_model,
)

from bttkm import InputError
from bttkm.families.base import NOISE_PRIOR, RegressionFamily
from bttkm.families.links import LogLink
from bttkm.families.registry import FAMILIES, register_family
from bttkm.inference.gaussian import NumericalError
from bttkm.inference.likelihoods import QuasiLikelihood
from bttkm.members.base import FoldPrediction, Learner, Member, MemberFit
from bttkm.members.records import MEMBER
from bttkm.members.registry import MEMBER_TYPES, register_member_type
from bttkm.scores import compute_rmse
from bttkm.serialization import FINITE, Record

RNG = np.random.RandomState(0)
X = RNG.uniform(-1, 1, (800, 2))
NOISE = RNG.randn(800)
QUADRANT_SIGNS = np.sign(X[:, 0] * X[:, 1])


class GammaFamily(RegressionFamily):
    """The log link, with a variance that is proportional to the squared mean."""

    has_log_link = True

    @classmethod
    def fit(cls, dataset):
        link = LogLink.fit(dataset.targets, dataset.weights)
        return cls(np.zeros((1, 1)), QuasiLikelihood(NOISE_PRIOR, 1.0, 2.0), link)

    def compute_deviances(self, targets, latent):
        ratios = targets[0] * np.exp(-latent[0])
        return 2.0 * (ratios - np.log(ratios) - 1.0)

    def compute_gradient(self, targets, latent):
        return 2.0 * (1.0 - targets * np.exp(-latent))


@dataclass(frozen=True)
class QuadrantMember(Member):
    """``f = offset + amplitude · sign(x₀ x₁)``, where a missing value counts as 0."""

    offset: float
    amplitude: float

    def predict_moments(self, points):
        signs = np.sign(np.nan_to_num(points.table).prod(axis=1))
        return self.offset + self.amplitude * signs, np.full(len(points), 1e-3)


class QuadrantLearner(Learner):
    """Fits the amplitude of a `QuadrantMember` by a grid search on the family's loss."""

    def predict_folds(self, folds):
        dataset = self.task.dataset
        predictions = []
        for fold in folds:
            member = self._fit_member(dataset.exclude_rows(fold.excluded))
            signs = np.sign(dataset.inputs[fold.validation].prod(axis=1))
            mean = member.offset + member.amplitude * signs
            predictions.append(FoldPrediction(mean, np.full(len(signs), 1e-3)))
        return predictions

    def fit_members(self, component_weights, max_fit_count):
        return [MemberFit({0: self._fit_member(self.task.full_dataset)})]

    def _fit_member(self, dataset):
        family = self.task.family
        signs = np.sign(dataset.inputs.prod(axis=1))
        amplitudes = np.linspace(-3, 3, 121)
        losses = [family.compute_loss(dataset, family.intercept + a * signs) for a in amplitudes]
        return QuadrantMember(float(family.intercept[0, 0]), float(amplitudes[np.argmin(losses)]))


class DivergingLearner(QuadrantLearner):
    def predict_folds(self, folds):
        raise NumericalError("the fit diverged")


class UselessLearner(QuadrantLearner):
    """An expensive candidate that predicts a constant, and records the folds that it is given."""

    min_improvement = 0.01
    is_costly = True

    def __init__(self, task, fold_numbers):
        super().__init__(task)
        self.fold_numbers = fold_numbers

    def predict_folds(self, folds):
        self.fold_numbers += [fold.number for fold in folds]
        return super().predict_folds(folds)

    def _fit_member(self, dataset):
        return replace(super()._fit_member(dataset), amplitude=0.0)


class UsefulLearner(UselessLearner):
    _fit_member = QuadrantLearner._fit_member


@pytest.fixture(autouse=True)
def register_extensions():
    """Register the toy classes for one test, and then restore the registries."""
    registries = [FAMILIES, MEMBER_TYPES, MEMBER.records]
    snapshots = [dict(registry) for registry in registries]
    register_family(GammaFamily, "gamma")
    register_member_type("quadrant", lambda state: iter([QuadrantLearner(state.task)]))
    MEMBER.register_record("quadrant", Record(QuadrantMember, offset=FINITE, amplitude=FINITE))
    yield
    for registry, snapshot in zip(registries, snapshots, strict=True):
        registry.clear()
        registry.update(snapshot)


@pytest.mark.parametrize("member_type", ["additive", "kernel", "tensor_train"])
def test_external_family_works_with_each_member_type(member_type, tmp_path):
    mean = np.exp(2 * X[:, 0] + X[:, 1])
    y = mean * np.random.RandomState(1).gamma(25, 1 / 25, 800)
    model = make_regressor(member_type, target="gamma", n_members=2).fit(X[:400], y[:400])
    assert compute_rmse(np.log(mean[400:]), np.log(model.predict(X[400:]))) < 0.1
    loaded = reload_model(model, tmp_path)
    assert_array_equal(predict_moments(loaded, X), predict_moments(model, X))


def test_external_member_works_with_external_family(tmp_path):
    mean = np.exp(X[:, 0] + QUADRANT_SIGNS)
    y = mean * np.random.RandomState(1).gamma(25, 1 / 25, 800)
    model = make_regressor("additive", "quadrant", target="gamma").fit(X[:400], y[:400])
    assert model.member_weights_["quadrant"] > 0.3
    assert compute_rmse(np.log(mean[400:]), np.log(model.predict(X[400:]))) < 0.25
    loaded = reload_model(model, tmp_path)
    assert get_members(loaded, QuadrantMember) == get_members(model, QuadrantMember)
    assert_array_equal(predict_moments(loaded, X), predict_moments(model, X))


def test_external_member_joins_default_ensemble():
    y = QUADRANT_SIGNS + 0.1 * NOISE
    model = make_regressor(n_members=2).fit(X[:400], y[:400])
    assert model.member_weights_["quadrant"] > 0.8
    assert compute_rmse(y[400:], model.predict(X[400:])) < 0.11
    assert compute_coverage(model.predict_dist(X[400:]), y[400:]) > 0.9


def test_external_member_is_explained():
    model = make_regressor("additive", "quadrant").fit(X, QUADRANT_SIGNS + 0.1 * NOISE)
    explanation = model.explain(X[:3])
    assert_allclose(explanation.base + explanation.values.sum(axis=1), model.predict(X[:3]))
    indices = model.sensitivity()
    assert indices["first"].max() < 0.15
    assert indices["total"].min() > 0.85


def test_external_member_classifies():
    model = make_classifier("quadrant").fit(X[:400], QUADRANT_SIGNS[:400])
    assert model.score(X[400:], QUADRANT_SIGNS[400:]) == 1


def test_unregistered_member_type_is_rejected():
    del MEMBER_TYPES["quadrant"]
    with pytest.raises(InputError, match="member_types must be"):
        make_regressor("quadrant").fit(X, NOISE)


def test_diverging_candidate_is_left_out():
    register_member_type("diverging", lambda state: iter([DivergingLearner(state.task)]))
    model = make_regressor("additive", "diverging").fit(X, X[:, 0] + 0.1 * NOISE)
    assert model.member_weights_ == {"additive": 1, "diverging": 0}
    assert compute_rmse(X[:, 0], model.predict(X)) < 0.03


@pytest.mark.parametrize("is_useful", [False, True])
def test_expensive_candidate_is_screened_and_fitted_once_per_fold(is_useful):
    fold_numbers = []
    learner_class = UsefulLearner if is_useful else UselessLearner
    register_member_type("expensive", lambda state: iter([learner_class(state.task, fold_numbers)]))
    model = make_regressor("additive", "expensive").fit(X, X[:, 0] + QUADRANT_SIGNS + 0.1 * NOISE)
    assert (model.member_weights_["expensive"] > 0) == is_useful
    assert len(fold_numbers) == len(set(fold_numbers))
    assert len(fold_numbers) == 5 if is_useful else len(fold_numbers) < 5


@pytest.mark.parametrize("member_byte_count", [1e3, 1e9])
def test_large_member_is_fitted_once_to_limit_file_size(member_byte_count):
    class AveragedLearner(QuadrantLearner):
        byte_count = member_byte_count

        def fit_members(self, component_weights, max_fit_count):
            return super().fit_members(component_weights, 1) * min(max_fit_count, 5)

    register_member_type("averaged", lambda state: iter([AveragedLearner(state.task)]))
    model = make_regressor("averaged").fit(X, QUADRANT_SIGNS + 0.1 * NOISE)
    assert len(get_members(model, QuadrantMember)) == (5 if member_byte_count == 1e3 else 1)
    assert compute_rmse(QUADRANT_SIGNS, model.predict(X)) < 0.03
