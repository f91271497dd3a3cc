"""The predictions of a regressor."""

from typing import Any, Literal, Self, overload

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin

from bttkm.errors import InputError, Option
from bttkm.estimators.base import make_random_state, stack_outputs
from bttkm.estimators.bounds import build_region
from bttkm.estimators.explaining import Explaining
from bttkm.explain.suggest import suggest_exploration, suggest_improvement
from bttkm.explain.surrogate import SurrogatePosterior
from bttkm.model.multi_output import MultiOutputDistribution, get_outputs
from bttkm.parameters import check_parameters
from bttkm.resources import limit_blas_threads
from bttkm.typing import Array


class Regressor(RegressorMixin, Explaining):
    """The base class of the regressors that have a predictive distribution."""

    _has_labels = False

    @property
    def estimators_(self) -> list[Self]:
        """For each target, a fitted estimator of that target alone."""
        return self._split_by_target()

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> Array: ...

    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> tuple[Array, Array]: ...

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """Return the mean of a new observation in each row.

        Parameters
        ----------
        X : array or data frame with N rows
            A frame's columns are found by name.
        return_std : bool
            Whether to return the standard deviation too. It includes the noise.

        Returns
        -------
        ndarray of shape (N,), or two of them
            With T targets, the shape is (N, T).
        """
        table = self._encode_inputs(X)
        models = get_outputs(self.model_)
        if not return_std:
            return stack_outputs([self._map_blocks(model.predict_mean, table) for model in models])
        moments = [self._map_blocks(model.predict_mean_and_std, table) for model in models]
        mean, std = stack_outputs(moments)
        return mean, std

    def predict_dist(self, X: Any) -> Any:
        """Return the distribution of a new observation in each row.

        Parameters
        ----------
        X : array or data frame with N rows

        Returns
        -------
        distribution with N entries
            It has the methods ``mean std cdf ppf interval logpdf rvs`` of `scipy.stats`. One
            network gives a Student-t (2-44), and an ensemble the target's skew and support.
            With T targets it has (N, T) entries.
        """
        table = self._encode_inputs(X)
        distributions = [
            model.make_distribution(self._map_blocks(model.predict_parameters, table))
            for model in get_outputs(self.model_)
        ]
        return (
            distributions[0] if len(distributions) == 1 else MultiOutputDistribution(distributions)
        )

    def sample_functions(self, X: Any, n_samples: int = 1, random_state: Any = None) -> Array:
        """Return posterior draws of the mean, without noise.

        Parameters
        ----------
        X : array or data frame with N rows
        n_samples : int
        random_state : int or numpy.random.RandomState, optional
            One seed gives the same functions at any rows.

        Returns
        -------
        ndarray of shape (n_samples, N)
            With several targets, a last axis has one for each.
        """
        return self._sample_functions(X, n_samples, random_state)

    def suggest(
        self,
        n: int = 1,
        goal: str = "explore",
        bounds: Any = None,
        random_state: Any = None,
        target: str | int | None = None,
    ) -> pd.DataFrame:
        """Return the inputs of the next runs. Each is conditioned on those before it in the batch.

        Parameters
        ----------
        n : int
            The number of runs. None is a near-copy of another, or of a known training row.
        goal : {"explore", "min", "max"}
            To lower the predictions' variance most, or to have the largest expected improvement.
        bounds : dict, optional
            As in `sensitivity`. Any other input has its training range or levels, and stays a whole
            number if it always was.
        random_state : int or numpy.random.RandomState, optional
        target : str or int, optional
            The name or index of one of several targets. "explore" defaults to all of them.

        Returns
        -------
        pandas.DataFrame of shape (n, D)
            The most useful run is first.

        Examples
        --------
        >>> from bttkm import BTTKMRegressor
        >>> X = np.random.default_rng(0).uniform(-1, 1, (100, 2))
        >>> model = BTTKMRegressor(random_state=0).fit(X, X[:, 0] - X[:, 1])
        >>> model.suggest(1, "max", {0: (0, 0.5), 1: [0.2]}, 0).round(1).values.tolist()
        [[0.5, 0.2]]
        """
        check_parameters({"n": n, "goal": goal})
        background = self._require_background("Fit it again.")
        rng = make_random_state(random_state)
        estimators = self._split_by_target()
        if target is not None or (goal != "explore" and len(estimators) > 1):
            estimators = [estimators[self._get_target_index(target)]]
        region = build_region(self.schema_, bounds, background, estimators[0].model_.ranges.limits)
        is_category = np.array(self.schema_.categorical)
        seed = rng.randint(2**31 - 1)
        with limit_blas_threads():
            posteriors = [
                SurrogatePosterior(
                    estimator.model_, is_category, estimator.feature_importances_, seed
                )
                for estimator in estimators
            ]
            if goal == "explore":
                table = suggest_exploration(posteriors, region, n, rng)
            else:
                sign = -1.0 if goal == "min" else 1.0
                table = suggest_improvement(posteriors[0], region, n, sign, rng)
        return self._decode_table(table)

    def _get_target_index(self, target: Any) -> int:
        """Return the index of the ``target`` that is given by its name or its index."""
        names = self._output_names
        if target not in [*names, *range(len(names))]:
            raise InputError(Option("target"), f" must be one of {names}; got {target!r}.")
        return int(target) if isinstance(target, int | np.integer) else names.index(target)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
