import numpy as np
import pytest

from bttkm.ensemble.splits import make_random_folds


def test_folds_are_stratified():
    labels = np.repeat([0, 1], [190, 10])
    folds = make_random_folds(200, labels, None, 5, 0)
    assert [labels[fold.validation].sum() for fold in folds] == [2] * 5


@pytest.mark.parametrize("labels", [None, np.arange(200) % 2], ids=["regression", "labels"])
def test_folds_partition_rows_and_keep_groups_whole(labels):
    folds = make_random_folds(200, labels, np.arange(200) // 4, 5, 0)
    masks = np.array([fold.validation for fold in folds])
    assert (masks.sum(axis=0) == 1).all()
    assert set(masks.reshape(5, 50, 4).sum(axis=2).ravel()) == {0, 4}


def test_large_table_validates_disjoint_subset():
    folds = make_random_folds(100_000, None, None, 5, 0)
    validation_counts = np.sum([fold.validation for fold in folds], axis=0)
    assert validation_counts.max() == 1
    assert 3000 < validation_counts.sum() < 50_000
