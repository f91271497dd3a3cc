"""The Sobol indices of a fitted estimator."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from bttkm.errors import Option
from bttkm.estimators.bounds import get_input_index, parse_bounds
from bttkm.estimators.outputs import OutputEstimator
from bttkm.explain.output import Output
from bttkm.explain.queries import InputDistribution
from bttkm.explain.sobol import SobolAnalysis
from bttkm.resources import limit_blas_threads
from bttkm.typing import Array


class SensitivityMixin(OutputEstimator):
    """Adds the importances, the Sobol indices and the interactions of the inputs."""

    @property
    def feature_importances_(self) -> Array:
        """The total Sobol indices of `sensitivity`, scaled to sum to 1, (D,).

        An interaction counts in full for each of its inputs, so these rank the inputs and are not
        fractions of the variance. Targets count equally, and classes by their variance.
        """
        outputs = self._get_outputs()
        if outputs[0].model.background:
            distribution = self._build_distribution(None)
            totals = []
            with limit_blas_threads():
                for output in outputs:
                    analysis = SobolAnalysis(output, distribution)
                    scale = 1.0 if self._has_labels else analysis.variance or 1.0
                    totals.append(analysis.get_variances("total") / scale)
        else:  # a file of version 1 holds an estimate
            totals = self.model_.input_variances
        total = np.sum(totals, axis=0)
        return total / total.sum() if total.any() else total

    def sensitivity(self, bounds: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Return each input's first-order and total Sobol index, for independent inputs.

        The first-order index is the fraction of the prediction's variance that the input explains
        alone, and the total index adds its interactions. A classifier's are of its log-odds.

        Parameters
        ----------
        bounds : dict, optional
            Maps an input's name or index to ``(low, high)``, over which it is uniform; to a list of
            values or levels, such as a sample, in which repeats count; or to a frozen SciPy
            distribution. Any other input has its training distribution.
        level : float
            The probability of the intervals.

        Returns
        -------
        pandas.DataFrame with D rows
            It is indexed by input, with the columns ``first first_lower first_upper total
            total_lower total_upper``. Several targets or classes have D rows each, and a column
            ``target`` or ``label``.

        Examples
        --------
        >>> from bttkm import BTTKMRegressor
        >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 2))
        >>> model = BTTKMRegressor(random_state=0).fit(X, 2 * X[:, 0] + X[:, 1])
        >>> model.sensitivity({0: (-1, 1), 1: (-1, 1)})["first"].round(1).tolist()
        [0.8, 0.2]
        """
        distribution = self._build_distribution(bounds)

        def build_table(output: Output) -> pd.DataFrame:
            analysis = SobolAnalysis(output, distribution)
            columns = {}
            for order in ("first", "total"):
                interval = analysis.compute_interval(order, level)
                columns[order] = interval.estimate
                columns[f"{order}_lower"] = interval.lower
                columns[f"{order}_upper"] = interval.upper
            return pd.DataFrame(columns, pd.Index(self.schema_.names, name="input"))

        return self._concatenate_outputs(build_table, level)

    def interactions(
        self, bounds: Any = None, level: float = 0.95, among: Any = None
    ) -> pd.DataFrame:
        """Return each pair's Sobol index: the fraction of the variance from its interaction.

        Parameters
        ----------
        bounds, level
            As in `sensitivity`.
        among : list of names or indices, optional
            Only the pairs of these inputs, which saves time on a wide table.

        Returns
        -------
        pandas.DataFrame with D (D − 1) / 2 rows
            The columns are ``input_a input_b index lower upper``, and the largest index is first.
            Several targets or classes have these rows each, and a column ``target`` or ``label``.

        Examples
        --------
        >>> from bttkm import BTTKMRegressor
        >>> X = np.random.default_rng(0).uniform(-1, 1, (200, 3))
        >>> top = BTTKMRegressor(random_state=0).fit(X, X[:, 0] * X[:, 2]).interactions().iloc[0]
        >>> top["input_a"], top["input_b"], round(top["index"])
        ('0', '2', 1)
        """
        distribution = self._build_distribution(bounds)
        inputs = range(self.n_features_in_) if among is None else np.array(among, object).ravel()
        input_indices = sorted({get_input_index(self.schema_, input) for input in inputs}) or [0]
        names = np.array(self.schema_.names, object)
        first, second = np.take(input_indices, np.triu_indices(len(input_indices), 1))

        def build_table(output: Output) -> pd.DataFrame:
            analysis = SobolAnalysis(output, distribution, input_indices)
            interval = analysis.compute_interval("pairs", level)
            columns = {
                "input_a": names[first],
                "input_b": names[second],
                "index": interval.estimate[first, second],
                "lower": interval.lower[first, second],
                "upper": interval.upper[first, second],
            }
            return pd.DataFrame(columns).sort_values("index", ascending=False, kind="stable")

        return self._concatenate_outputs(build_table, level).reset_index(drop=True)

    def _build_distribution(self, bounds: Any) -> InputDistribution:
        """Return the distribution of ``bounds``, with the training one for any other input."""
        check_is_fitted(self)
        parsed_bounds = parse_bounds(self.schema_, bounds)
        marginals = {index: bound.marginal for index, bound in parsed_bounds.items()}
        input_indices = range(self.n_features_in_)
        if len(marginals) < len(input_indices):
            background = self._require_background("Give ", Option("bounds"), " for every input.")
            marginals = {j: background.get_marginal(j) for j in input_indices} | marginals
        return InputDistribution([marginals[index] for index in input_indices])
