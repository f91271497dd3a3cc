"""The estimators with one network: the tensor train (BTTKM) and the CP baseline (BTN-Kernels)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.estimators.base import make_target_property
from bttkm.estimators.classification import Classifier
from bttkm.estimators.docstrings import insert_parameter_docs
from bttkm.estimators.network_fit import SingleNetwork
from bttkm.estimators.network_parameters import PARAMETERS
from bttkm.estimators.regression import Regressor
from bttkm.families.categorical import encode_class_signs
from bttkm.families.links import IdentityLink
from bttkm.inference.likelihoods import (
    BernoulliLikelihood,
    Likelihood,
    NewtonBernoulliLikelihood,
    Observations,
)
from bttkm.inference.published import PublishedInference
from bttkm.members.network.trainer import NetworkConfig
from bttkm.model.classification import ClassificationModel, Logistic, Probit
from bttkm.model.noise import StudentNoise
from bttkm.model.ranges import FeatureRanges
from bttkm.model.regression import RegressionModel


@insert_parameter_docs(PARAMETERS)
@dataclass(kw_only=True, repr=False, eq=False)
class BTTKMRegressor(Regressor, SingleNetwork):
    """Regression with one Bayesian tensor train.

    Parameters
    ----------
    centre_target : bool
        False only scales the target. Subtracting its mean can add one to each rank.
    {parameters}

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> model = BTTKMRegressor(random_state=0).fit(X, X[:, 0] * X[:, 1])
    >>> mean, std = model.predict([[0.5, 0.6]], return_std=True)
    >>> mean.round(2).tolist()
    [0.3]
    """

    centre_target: bool = True

    def _fit_dataset(self, dataset: Dataset, rng: np.random.RandomState) -> tuple[Any, Any]:
        link = IdentityLink.fit(dataset.targets, dataset.weights)
        if not self.centre_target:
            link = IdentityLink(0.0, float(np.hypot(link.centre, link.scale)))
        observations = Observations(link.scale_targets(dataset.targets), dataset.weights)
        fit = self._fit_outputs(dataset, [observations], self._build_gaussian_likelihood(), rng)
        model = RegressionModel(fit.functions[0], link, FeatureRanges.fit(dataset), fit.noises[0])
        return model, fit.summary

    @make_target_property
    def intercept_(self) -> float:
        """The prediction where the contraction of the cores is 0, in the target's units."""
        return float(self.model_.link.compute_mean(self._get_members()[0].offset))

    @make_target_property
    def target_scale_(self) -> float:
        """The factor from the contraction of the cores to the target's units."""
        return float(self.model_.link.scale)

    @make_target_property
    def noise_precision_(self) -> float:
        """E[τ], in the target's units."""
        noise = self.model_.noise
        assert isinstance(noise, StudentNoise)
        return noise.dof / (noise.dof - 2) / noise.constant / self.model_.link.scale**2


@insert_parameter_docs(PARAMETERS)
@dataclass(kw_only=True, repr=False, eq=False)
class BTTKMClassifier(Classifier, SingleNetwork):
    """Classification with one Bayesian tensor train, or one for each class against the rest.

    Parameters
    ----------
    likelihood : {"bernoulli", "gaussian"}
        "gaussian" is the thesis's regression on ±1.
    {parameters}

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> BTTKMClassifier(random_state=0).fit(X, X[:, 0] > X[:, 1]).predict([[0.5, 0.0]]).tolist()
    [True]
    """

    likelihood: str = "bernoulli"

    def _fit_dataset(self, dataset: Dataset, rng: np.random.RandomState) -> tuple[Any, Any]:
        classes, signs = encode_class_signs(dataset.targets)
        weights = dataset.weights
        likelihood: Likelihood
        if self.likelihood == "gaussian":
            likelihood = self._build_gaussian_likelihood()
            offsets = np.zeros(len(signs))
        else:
            likelihood = (
                NewtonBernoulliLikelihood() if self.ard == "fast" else BernoulliLikelihood()
            )
            offsets = np.log(((signs > 0) @ weights + 0.5) / ((signs < 0) @ weights + 0.5))
        outputs = [
            Observations(output_signs, weights, float(offset))
            for output_signs, offset in zip(signs, offsets, strict=True)
        ]
        fit = self._fit_outputs(dataset, outputs, likelihood, rng)
        link = Probit(fit.noises) if fit.noises else Logistic(np.zeros((len(signs), 1)))
        model = ClassificationModel(fit.functions, classes, link, FeatureRanges.fit(dataset))
        return model, fit.summary

    @property
    def intercept_(self) -> Any:
        """The latent function where the contraction of the cores is 0."""
        return self._map_members(lambda member: member.offset)


@dataclass(kw_only=True, repr=False, eq=False)
class _CanonicalPolyadic(SingleNetwork):
    _method = "cp"

    second_moment: str = "exact"

    def _build_config(self, row_count: int, input_count: int) -> NetworkConfig:
        config = super()._build_config(row_count, input_count)
        if self.second_moment == "published":
            return replace(config, engine=PublishedInference)
        return config


CP_PARAMETERS = """
    second_moment : {"exact", "published"}
        "published" trains as the code of BTN-Kernels does, without the cross terms between the
        factors' means and covariances. Predictions always have the exact variance."""


@insert_parameter_docs(CP_PARAMETERS + PARAMETERS)
@dataclass(kw_only=True, repr=False, eq=False)
class BTNRegressor(BTTKMRegressor, _CanonicalPolyadic):
    """Regression with Bayesian CP weights (BTN-Kernels), on the same engine.

    Parameters
    ----------
    centre_target : bool
        False only scales the target. Subtracting its mean can add one to the rank.
    {parameters}

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> BTNRegressor(random_state=0).fit(X, X.sum(axis=1)).predict([[0.5, 0.2]]).round(1).tolist()
    [0.7]
    """


@insert_parameter_docs(CP_PARAMETERS + PARAMETERS)
@dataclass(kw_only=True, repr=False, eq=False)
class BTNClassifier(BTTKMClassifier, _CanonicalPolyadic):
    """Classification with Bayesian CP weights (BTN-Kernels), on the same engine.

    Parameters
    ----------
    likelihood : {"bernoulli", "gaussian"}
        "gaussian" is the thesis's regression on ±1.
    {parameters}

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    >>> BTNClassifier(random_state=0).fit(X, X[:, 0] > X[:, 1]).predict([[0.5, 0.0]]).tolist()
    [True]
    """
