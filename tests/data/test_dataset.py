import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bttkm.data.dataset import Dataset
from bttkm.data.roles import InputRoles

ROWS = np.arange(5.0)
DATASET = Dataset(
    inputs=np.column_stack([ROWS, -ROWS]),
    column_types=["number", "number"],
    targets=np.array([ROWS, -ROWS]),
    weights=ROWS,
    groups=ROWS,
    roles=InputRoles(exposure_index=0),
)


@pytest.mark.parametrize("rows", [np.array([1, 3]), ROWS % 2 == 1], ids=["indices", "mask"])
def test_select_rows_selects_every_per_row_field(rows):
    subset = DATASET.select_rows(rows)
    assert len(subset) == 2
    assert_array_equal(subset.inputs, [[1, -1], [3, -3]])
    assert_array_equal(subset.targets, [[1, 3], [-1, -3]])
    assert_array_equal([subset.weights, subset.groups, subset.exposure], [[1, 3]] * 3)


def test_select_rows_keeps_default_groups_and_exposure():
    subset = Dataset(DATASET.inputs, DATASET.column_types, ROWS, ROWS).select_rows(ROWS > 2)
    assert_array_equal(subset.targets, [3, 4])
    assert subset.groups is None
    assert_array_equal(subset.exposure, [1, 1])


def test_exclude_rows_zeroes_weights_in_a_copy():
    assert_array_equal(DATASET.exclude_rows(ROWS > 2).weights, [0, 1, 2, 0, 0])
    assert_array_equal(DATASET.weights, np.arange(5))
