"""Moving accumulators between the slot orders of two neighbouring cores."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bttkm.inference.rows.tiles import Tiling
from bttkm.typing import Array


class Reordering:
    """The map between the slots of the ``left`` tiling and those of the ``right`` one.

    If ``left`` is None, its slots are the rows. Rows that share a left slot share a right slot.
    """

    def __init__(self, left: Tiling | None, right: Tiling) -> None:
        self._left = left
        self._right = right
        self._summation = self._make_summation() if right.is_merged else None

    def move_leftwards(self, accumulator: Array) -> Array:
        """Return a right accumulator, given in the right tiling's order, in that of the left."""
        return accumulator.take(self._right_slots, axis=0, mode="clip")

    def move_rightwards(self, accumulator: Array) -> Array:
        """Return the sum of a left accumulator over each right slot, which is zero for padding."""
        if self._summation is not None:
            return (self._summation @ accumulator).astype(accumulator.dtype, copy=False)
        result = accumulator.take(self._left_slots, axis=0, mode="clip")
        result[self._right.padding] = 0.0
        return result

    @cached_property
    def _right_slots(self) -> np.ndarray:
        """The right slot of each left slot."""
        slots = self._right.slots
        return slots if self._left is None else slots.take(self._left.rows)

    @cached_property
    def _left_slots(self) -> np.ndarray:
        """The left slot of each right slot, if no rows are merged."""
        rows = self._right.rows
        return rows if self._left is None else self._left.slots.take(rows)

    def _make_summation(self) -> csr_array:
        """Return the 0/1 matrix (right slots, left slots). Padding has empty rows and columns."""
        left_slots = np.arange(len(self._right_slots), dtype=np.int32)
        if self._left is not None:
            left_slots = np.delete(left_slots, self._left.padding)
        ones = np.ones(len(left_slots), dtype=np.float32)
        shape = len(self._right.rows), len(self._right_slots)
        return csr_array((ones, (self._right_slots[left_slots], left_slots)), shape=shape)
