"""The training distribution of the inputs, over which a model's explanations average.

A model is shared more widely than its table, so that distribution is held as quantiles and averaged
rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.features.averaging import average_rows
from bttkm.features.categorical import LevelBasis
from bttkm.features.marginal import Marginal, sample_systematically
from bttkm.model.ensemble import Ensemble
from bttkm.resources import limit_blas_threads
from bttkm.typing import Array

MAX_SAMPLE_CELLS = 2**16
MIN_SAMPLE_ROWS = 160
MIN_BACKGROUND_ROWS = 200


def is_in_joint_support(marginals: list[Marginal], inputs: Array) -> np.ndarray:
    """Return whether each row of ``inputs`` (rows, D) is in the support of all D ``marginals``."""
    masks = [marginal.is_in_support(x) for marginal, x in zip(marginals, inputs.T, strict=True)]
    return np.all(masks, axis=0)


@dataclass(frozen=True)
class BackgroundData:
    """Weighted encoded rows that represent a table.

    Attributes
    ----------
    rows : ndarray of shape (n, D)
    weights : ndarray of shape (n,)
        They sum to 1.
    total_weight : float
        The weight of the table that the rows represent.
    sampled : bool
        False if the rows are that table itself.
    targets : ndarray of shape (n,), optional
        Only the design points of a noise-free table have them.
    marginals : list of Marginal, optional
        Each input's distribution. Without them, that is the distribution in ``rows``.
    training_sample : BackgroundData, optional
        The training cells behind averaged ``rows``. A model file holds them only on request.
    """

    rows: Array
    weights: Array
    total_weight: float
    sampled: bool = False
    targets: Array | None = None
    marginals: list[Marginal] | None = None
    training_sample: BackgroundData | None = None

    @classmethod
    def from_rows(cls, rows: Array) -> Self:
        """Give each of ``rows`` the same weight."""
        return cls(rows, np.full(len(rows), 1.0 / len(rows)), float(len(rows)))

    @property
    def design(self) -> BackgroundData | None:
        """The training rows with their targets, if the table was noise-free and they were kept."""
        sample = self.training_sample or self
        return None if sample.targets is None else sample

    def subsample(self, count: int) -> BackgroundData:
        """Return at most ``count`` of the rows, evenly spaced in their cumulative weight."""
        indices, weights = sample_systematically(self.weights, count)
        targets = None if self.targets is None else self.targets[indices]
        return BackgroundData(self.rows[indices], weights, self.total_weight, True, targets)

    def get_marginal(self, input_index: int) -> Marginal:
        """Return the distribution of input ``input_index``."""
        if self.marginals:
            return self.marginals[input_index]
        return Marginal.from_sample(self.rows[:, input_index], self.weights)


def fit_background(
    dataset: Dataset, functions: Sequence[Ensemble], is_noise_free: bool
) -> BackgroundData:
    """Return the background of a model with these ``functions``, from its training ``dataset``.

    A large table is first sampled evenly along its sorted targets. The result's ``training_sample``
    has that sample's rows and targets if the table ``is_noise_free``, for `suggest`. Every row of
    ``dataset`` has a positive weight.
    """
    order = np.argsort(dataset.targets, kind="stable")
    max_row_count = max(MAX_SAMPLE_CELLS // dataset.input_count, MIN_SAMPLE_ROWS)
    total_weight = float(dataset.weights.sum())
    fractions = dataset.weights[order] / total_weight
    positions, weights = sample_systematically(fractions, max_row_count)
    row_indices = order[positions]
    sample = BackgroundData(
        dataset.inputs[row_indices],
        weights,
        total_weight,
        sampled=len(row_indices) < len(order),
        targets=dataset.targets[row_indices] if is_noise_free else None,
    )
    return average_sample(sample, dataset.column_types, functions)


@limit_blas_threads()
def average_sample(
    sample: BackgroundData, column_types: Sequence[str], functions: Sequence[Ensemble]
) -> BackgroundData:
    """Return the averaged form of the training rows ``sample``, for a model with ``functions``."""
    random_effect_inputs = {
        input_index
        for function in functions
        for member in function.members
        for input_index, basis in member.iter_bases()
        if isinstance(basis, LevelBasis)
    }
    rows, weights, marginals, shuffled_rows = average_rows(
        sample.rows, sample.weights, column_types, MIN_BACKGROUND_ROWS, random_effect_inputs
    )
    if sample.targets is None:
        sample = replace(sample, rows=shuffled_rows, sampled=True)
    return BackgroundData(
        rows, weights, sample.total_weight, True, marginals=marginals, training_sample=sample
    )
