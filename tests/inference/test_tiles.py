import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bttkm.inference.rows.tiles import MAX_BATCH_TILES, make_single_row_batches, make_tiling


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 3000), st.sampled_from([1, 2, 20, 700, 5000]), st.sampled_from([1, 3, 12]))
def test_each_row_has_one_slot_in_tile_of_its_value(row_count, value_count, skew):
    codes = (value_count * np.random.RandomState(row_count).uniform(size=row_count) ** skew).astype(
        np.int32
    )
    batches, rows, slots, padding = make_tiling(codes)
    assert_array_equal(rows[slots], np.arange(row_count))
    assert_array_equal(np.sort(np.concatenate([slots, padding])), np.arange(len(rows)))

    slot_values = np.full(len(rows), -1)
    for batch in batches:
        assert len(batch.values) == batch.n_tiles <= MAX_BATCH_TILES
        slot_values[batch.slots].reshape(batch.n_tiles, -1)[:] = batch.values[:, None]
    assert_array_equal(slot_values[slots], codes)
    assert_array_equal(np.sort(np.concatenate([b.values for b in batches])), np.unique(codes))


def test_frequent_value_does_not_pad_rare_values():
    codes = np.concatenate([np.zeros(20_000, dtype=np.int32), np.arange(1, 2001, dtype=np.int32)])
    assert len(make_tiling(codes).rows) < 1.1 * len(codes)


def test_single_row_batches_cover_rows_in_order():
    rows = np.arange(2 * MAX_BATCH_TILES + 3)
    assert_array_equal(
        np.concatenate([rows[b.slots] for b in make_single_row_batches(len(rows))]), rows
    )
