"""T-KRR (Wesel and Batselier, 2021): kernel ridge regression with CP weights, fitted by ALS."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from bttkm.data.dataset import Dataset
from bttkm.estimators.explaining import Explaining
from bttkm.estimators.single import SingleNetwork
from bttkm.families.categorical import encode_class_signs
from bttkm.families.links import IdentityLink
from bttkm.features.categorical import LevelBasis, TableBasis, make_indicator_table
from bttkm.features.design import BasisConfig, Term, build_terms
from bttkm.features.points import Points
from bttkm.features.variables import extract_variables
from bttkm.inference.memory import estimate_network_bytes
from bttkm.inference.networks import CP
from bttkm.inference.ridge import RidgeALS, select_ridge
from bttkm.inference.start import fit_constant, initialize_posterior
from bttkm.members.network.model import FittedNetwork
from bttkm.model.classification import ClassificationModel, Logistic
from bttkm.model.ensemble import Ensemble
from bttkm.model.ranges import FeatureRanges
from bttkm.model.regression import RegressionModel
from bttkm.model.summary import NetworkSummary
from bttkm.resources import check_memory, limit_blas_threads
from bttkm.typing import Array

DEFAULT_RANK = 10
DEFAULT_BASIS_COUNT = 20
DEFAULT_SWEEP_COUNT = 10


@dataclass(kw_only=True, repr=False, eq=False)
class TKRR(Explaining):
    """The ridge is selected on held-out rows. At most ``max_iter`` sweeps then fit every row."""

    _method = "ridge"
    categorical_features = None
    weights = "counts"
    n_jobs = 1

    R_max: int | None = DEFAULT_RANK
    M_max: int | None = DEFAULT_BASIS_COUNT
    feature_offset: float = 0.2  # as in BTN-Kernels; with 0, the error on yacht nearly triples
    max_iter: int | None = DEFAULT_SWEEP_COUNT
    random_state: Any = None

    n_iter_ = SingleNetwork.n_iter_
    converged_ = SingleNetwork.converged_

    @limit_blas_threads()
    def _fit_functions(
        self, dataset: Dataset, targets: Array, rng: np.random.RandomState
    ) -> tuple[list[Ensemble], NetworkSummary]:
        """Fit one CP network to each row of ``targets`` (outputs, N)."""
        rank = self.R_max or DEFAULT_RANK
        basis_count = self.M_max or DEFAULT_BASIS_COUNT
        weights = dataset.weights
        variables = extract_variables(dataset.inputs, dataset.column_types, weights, cycles=False)
        level_counts = [v.distinct_count for v in variables if v.variable_type == "category"]
        max_feature_count = max([basis_count, *level_counts])
        byte_count = estimate_network_bytes(len(dataset), [max_feature_count], rank, rank, True)
        check_memory(byte_count, len(dataset), rank, max_feature_count)

        config = BasisConfig("power", basis_count, centred=False, offset=self.feature_offset)
        terms = [_to_dense_term(term) for term in build_terms(variables, config)]
        columns = [term.column for term in terms]
        functions = []
        fits = []
        for output_targets in targets:
            step = select_ridge(columns, output_targets, weights, rank, rng)
            solver = RidgeALS(columns, output_targets, weights)
            fit = solver.fit_factors(step.factors, step.ridge, self.max_iter or DEFAULT_SWEEP_COUNT)
            posterior = initialize_posterior(CP, columns, fit.factors)
            network = FittedNetwork.from_posterior(posterior, terms, 0.0, weights)
            functions.append(Ensemble.from_member(network))
            fits.append(fit)
        sweep_count = max(fit.sweep_count for fit in fits)
        converged = all(fit.converged for fit in fits)
        return functions, NetworkSummary([], [], [], sweep_count, converged)

    def _predict_latent(self, X: Any) -> Array:
        """Return f of each output at the rows of ``X``, (outputs, rows)."""

        def predict_block(inputs: Array) -> list[Array]:
            return [function.predict_mean(Points(inputs)) for function in self.model_.functions]

        return self._map_blocks(predict_block, self._encode_inputs(X))


def _to_dense_term(term: Term) -> Term:
    """Give a category dense indicators, and a number the singular vectors of its features.

    The ridge is isotropic, so that rotation does not change the fit. The features are also scaled
    so that the constant function has unit norm, which rescales the ridge and keeps ‖W‖ in range.
    """
    variable, basis, column = term
    if isinstance(basis, LevelBasis):
        return Term.from_basis(variable, TableBasis(basis.entry, make_indicator_table(variable)))
    if isinstance(basis, TableBasis):
        return term
    values = column.features.multiply(np.eye(column.features.size))
    axes = np.linalg.svd(values, full_matrices=False).Vh.T
    axes = axes * np.linalg.norm(fit_constant(column)[0])
    return Term.from_basis(variable, replace(basis, transform=basis.transform @ axes))


class TKRRRegressor(RegressorMixin, TKRR):
    """Regression with CP weights and no uncertainty."""

    _has_labels = False

    def _fit_dataset(self, dataset: Dataset, rng: np.random.RandomState) -> tuple[Any, Any]:
        link = IdentityLink.fit(dataset.targets, dataset.weights)
        targets = link.scale_targets(dataset.targets)[np.newaxis]
        (function,), summary = self._fit_functions(dataset, targets, rng)
        return RegressionModel(function, link, FeatureRanges.fit(dataset), None), summary

    def predict(self, X: Any) -> Array:
        """Return the predicted target of each row of ``X``."""
        latent = self._predict_latent(X)[0]
        return self.model_.link.compute_mean(latent)


class TKRRClassifier(ClassifierMixin, TKRR):
    """Regression on ±1: once for two classes, and otherwise for each class against the rest."""

    _has_labels = True

    def _fit_dataset(self, dataset: Dataset, rng: np.random.RandomState) -> tuple[Any, Any]:
        classes, signs = encode_class_signs(dataset.targets)
        functions, summary = self._fit_functions(dataset, signs, rng)
        link = Logistic(np.zeros((len(signs), 1)), calibrated=True)
        return ClassificationModel(functions, classes, link, FeatureRanges.fit(dataset)), summary

    @property
    def classes_(self) -> np.ndarray:
        """The sorted class labels."""
        return self.model_.classes

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the largest f in each row of ``X``."""
        scores = self._predict_latent(X)
        if len(self.classes_) == 2:
            scores = np.concatenate([-scores, scores])
        return self.classes_[scores.argmax(axis=0)]
