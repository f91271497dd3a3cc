"""The training rows of one fit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bttkm.data.roles import InputRoles
from bttkm.typing import Array


@dataclass(frozen=True)
class Dataset:
    """Encoded training rows, with every per-row quantity that a fit needs.

    Attributes
    ----------
    inputs : ndarray of shape (N, D)
        The output of `bttkm.data.schema.Schema.encode`. NaN is a missing value.
    column_types : list of str
        "number", "category" or "date" for each input.
    targets : ndarray of shape (N,) or (outputs, N)
        The user's values, or the result of `bttkm.families.base.Family.encode_dataset`.
    weights : ndarray of shape (N,)
        Frequency weights. A row of weight 0 does not influence the fit.
    groups : ndarray of shape (N,), optional
        Integer codes. The rows of one group are held out together.
    roles : InputRoles
        The inputs that are the exposure, the time, or under a monotonic constraint.
    """

    inputs: Array
    column_types: list[str]
    targets: np.ndarray
    weights: Array
    groups: np.ndarray | None = None
    roles: InputRoles = InputRoles()

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def input_count(self) -> int:
        return self.inputs.shape[1]

    @property
    def exposure(self) -> Array:
        """The factor (N,) to which the mean of each target is proportional; 1 if there is none."""
        index = self.roles.exposure_index
        return np.ones(len(self)) if index is None else self.inputs[:, index]

    def select_rows(self, rows: np.ndarray) -> Self:
        """Return the rows selected by a boolean mask or an array of row indices."""
        return replace(
            self,
            inputs=self.inputs[rows],
            targets=self.targets[..., rows],
            weights=self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
        )

    def exclude_rows(self, mask: np.ndarray) -> Self:
        """Set the weights under ``mask`` to 0, so that a fit predicts those rows out of sample."""
        return replace(self, weights=np.where(mask, 0.0, self.weights))
