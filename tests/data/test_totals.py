"""Summary rows, and data rows whose labels resemble them."""

import numpy as np
import pandas as pd
import pytest
from table_files import read_columns


def make_sales(labels):
    units, y = np.random.default_rng(0).integers(1, 9, (2, len(labels)))
    return pd.DataFrame({"label": labels, "units": units, "y": y})


@pytest.mark.parametrize("label", ["lump sum", "sum", "Total", "total loss", "Subtotal"])
@pytest.mark.parametrize("period", [2, 10, 100])
def test_keeps_labelled_rows_that_are_no_sum(tmp_path, label, period):
    frame = make_sales(np.where(np.arange(1, 101) % period == 0, label, "annuity"))
    frame["term"] = np.where(frame.label == label, np.nan, 10)
    assert read_columns(tmp_path, frame).y.tolist() == frame.y.tolist()


def test_skips_subtotals_and_grand_total(tmp_path):
    frame = make_sales(np.repeat(["east", "north", "west"], [8, 1, 9]))
    blocks = []
    for label, block in frame.groupby("label"):
        blocks += [block, pd.DataFrame({"label": [f"{label} total"], "y": block.y.sum()})]
    blocks.append(pd.DataFrame({"label": ["Grand Total"], "y": frame.y.sum()}))
    table = read_columns(tmp_path, pd.concat(blocks))
    assert table.y.tolist() == frame.y.tolist()
    assert "Skipped 4 summary rows" in table.notes[0]


def test_skips_final_total_below_similar_labels(tmp_path):
    frame = make_sales(["total loss", "repair", "repair", "theft", "glass"] * 6)
    total = pd.DataFrame({"label": ["Total"], "units": 4.5, "y": frame.y.sum()})
    assert read_columns(tmp_path, pd.concat([frame, total])).y.tolist() == frame.y.tolist()


def test_keeps_last_row_that_equals_the_sum_by_coincidence(tmp_path):
    columns = {"label": list("ababab"), "y": [1, 1, 2, 4, 8, 16]}
    assert read_columns(tmp_path, columns).y.tolist() == columns["y"]
