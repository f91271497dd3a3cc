"""What a learner is given: the rows, their folds, the family and the user's limits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from bttkm.data.dataset import Dataset
from bttkm.families.base import Family
from bttkm.features.calendar import CycleKey
from bttkm.features.design import Term
from bttkm.features.variables import Variable
from bttkm.typing import Array

type JobRunner = Callable[[Sequence[Callable[[], Any]]], list[Any]]


class Fold(NamedTuple):
    """Two boolean masks: the rows that a fit must not see, and those of them that are scored."""

    number: int
    excluded: np.ndarray
    validation: np.ndarray


def get_fold_numbers(folds: list[Fold]) -> np.ndarray:
    """Return the number of the fold that scores each row, or -1 for a row that none scores."""
    numbers = np.full(len(folds[0].validation), -1)
    for fold in folds:
        numbers[fold.validation] = fold.number
    return numbers


class Limits(NamedTuple):
    """The user's upper limits on each member. None leaves the choice to the data."""

    rank: int | None = None
    basis_count: int | None = None
    sweeps: int | None = None


class Baseline(Protocol):
    """The additive model, which is fitted first. Each f has the shape (outputs, rows)."""

    @property
    def fold_latents(self) -> list[Array]:
        """For each fold, f at every row of ``Task.dataset``, from the fit without that fold."""

    @property
    def latent(self) -> Array:
        """f at every row of ``Task.dataset``, from the fit to all of them."""

    @property
    def oof_latent(self) -> Array:
        """``latent``, with each fold's validation rows predicted without that fold."""

    @property
    def full_latent(self) -> Array:
        """f at every row of ``Task.full_dataset``, from the fit to all of them."""

    def compute_input_variances(self) -> Array:
        """Return the variance of f that each input causes, summed over the outputs, (D,)."""


@dataclass(frozen=True)
class Task:
    """One learning problem under one family.

    Attributes
    ----------
    family : Family
    full_dataset : Dataset
        Every training row, encoded by ``family``. The final members are fitted to it.
    dataset : Dataset
        The rows on which candidates are compared: ``full_dataset``, or a sample of a large one.
    folds : list of Fold
        Masks over the rows of ``dataset``.
    variables : list of Variable
        The distinct values of each input, with the codes of the rows of ``dataset``.
    restricted_variables : list of Variable
        The inputs that only the additive model may use. ``variables`` has them as missing.
    full_variables : mapping
        From ``(input_index, cycle)`` to the same variable on ``full_dataset``.
    limits : Limits
    seed : int
        Each learner derives its random numbers from it.
    run_jobs : function
        Calls each of a list of picklable functions, in parallel, and returns their results.
    worker_count : int
        The number of jobs that share this machine's memory.
    """

    family: Family
    full_dataset: Dataset
    dataset: Dataset
    folds: list[Fold]
    variables: list[Variable]
    restricted_variables: list[Variable]
    full_variables: Mapping[tuple[int, CycleKey | None], Variable]
    limits: Limits
    seed: int
    run_jobs: JobRunner
    worker_count: int = 1

    @property
    def is_subsampled(self) -> bool:
        return len(self.dataset) < len(self.full_dataset)

    @property
    def validation_mask(self) -> np.ndarray:
        """The rows of ``dataset`` that some fold scores."""
        return np.any([fold.validation for fold in self.folds], axis=0)

    def get_unrestricted_inputs(self) -> Array:
        """Return ``dataset.inputs``, with NaN for the exposure and the restricted inputs."""
        inputs = self.dataset.inputs.copy()
        for variable in self.variables:
            if not variable.cycle and not len(variable.values):
                inputs[:, variable.input_index] = np.nan
        return inputs

    def extend_terms(self, terms: list[Term], bin_count: int | None) -> list[Term]:
        """Evaluate the bases of ``terms`` on ``full_dataset``, with ``bin_count`` bins each."""
        if not self.is_subsampled:
            return terms
        return [
            Term.from_basis(
                self.full_variables[variable.input_index, variable.cycle], basis, bin_count
            )
            for variable, basis, _ in terms
        ]
