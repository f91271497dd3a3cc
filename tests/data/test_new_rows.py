"""Files of new_cells rows, which are read with the schema of the training file."""

import numpy as np
import pandas as pd
import pytest
from table_files import read_test_column, write_text

from bttkm.data import read_training_table
from bttkm.data.reader.new_rows import read_new_rows
from bttkm.errors import InputError


def read_new_column(directory, training_cells, new_cells, separator=",", **options):
    schema = read_test_column(directory, training_cells, separator=separator, **options).schema
    frame = pd.DataFrame({"extra": "e", "Z": 1, "x": new_cells})
    return read_new_rows(write_text(directory, frame.to_csv(index=False, sep=separator)), schema)


@pytest.mark.parametrize(
    ("training_cells", "new_cells", "expected"),
    [
        (["31/01/2024"], ["01/02/2024", "2024-03-04"], ["2024-02-01", "2024-03-04"]),
        (["01/31/2024"], ["01/02/2024"], ["2024-01-02"]),
        (["01234", "20500"], ["1234", "20500.0"], ["01234", "20500"]),
        (["a1", "b2", "7"], ["7"], ["7"]),
        (["Delft", "NA"], ["DELFT ", "NA", "Ede"], ["Delft", "NA", "Ede"]),
        (["true", "false"], ["TRUE", "0", "yes"], [1, 0, 1]),
        (["1", "0"], ["True", "False"], [1, 0]),
        (["$1.50"], ["1,234"], [1234]),
        (["5h 30m", "2h"], ["45m"], [0.75]),
        (["21.00.00", "09.30.00"], ["10.12.00", "1:30:00"], [10.2, 1.5]),
        (["1.50"], ["$ 2.00", "-"], [2, 0]),
    ],
    ids=str,
)
def test_column_keeps_training_type(tmp_path, training_cells, new_cells, expected):
    X = read_new_column(tmp_path, training_cells, new_cells).X
    assert list(X) == ["x", "z"]
    assert X.x.tolist() == pd.Series(expected).astype(X.x.dtype).tolist()


def test_remembers_decimal_mark_and_missing_markers(tmp_path):
    X = read_new_column(tmp_path, ["1,5", "2"], ["1.234", "tbd"], ";", missing=["tbd"]).X
    np.testing.assert_array_equal(X.x, [1234, np.nan])


def test_reports_unseen_labels(tmp_path):
    rows = read_new_column(tmp_path, ["Delft", "Ede"], ["Goes", "n/a", "Goes", ""])
    assert rows.X.x.isna().tolist() == [False, True, False, True]
    assert rows.notes == ["Column 'x' has labels that the model has not seen, in 2 rows: 'Goes'."]


@pytest.mark.parametrize(
    ("training_cells", "new_cells", "message"),
    [
        (["1", "2"], ["3", "big", "small"], "'big' in row 3"),
        (["2024-01-31"], ["45041"], "cannot be read as a date"),
        (["2024-01-31"], ["01/02/2024"], "date_order"),
        (["31/01/2024"], ["01/31/2024"], "in the order dmy"),
        (["5%", "6%"], ["7"], "fitted on numbers in '%'"),
        (["5 kg", "6 kg"], ["7 lb"], "fitted on numbers in 'kg'"),
    ],
    ids=str,
)
def test_rejects_column_of_another_type(tmp_path, training_cells, new_cells, message):
    with pytest.raises(InputError, match=message):
        read_new_column(tmp_path, training_cells, new_cells)


def test_names_every_absent_column(tmp_path):
    schema = read_test_column(tmp_path, ["1", "2"]).schema
    with pytest.raises(InputError, match="no column 'x', 'z'"):
        read_new_rows(write_text(tmp_path, "a,b\n1,2\n"), schema)


def test_rejects_row_of_units(tmp_path):
    schema = read_test_column(tmp_path, ["1", "2"]).schema
    with pytest.raises(InputError, match="If it holds units"):
        read_new_rows(write_text(tmp_path, "x,z,y\n,,EUR\n1,2,3\n4,5,6\n"), schema)


def test_keeps_row_without_inputs(tmp_path):
    schema = read_test_column(tmp_path, ["1", "2"]).schema
    rows = read_new_rows(write_text(tmp_path, "id,x,z\n007,1,2\nb,,\nc,3,\nd,,\n"), schema, ["ID"])
    np.testing.assert_array_equal(rows.X.x, [1, np.nan, 3, np.nan])
    assert rows.kept.id.tolist() == ["007", "b", "c", "d"]


def test_empty_line_in_single_column_is_missing(tmp_path):
    schema = read_training_table(write_text(tmp_path, "x;y\n1,5;2\n2;3\n"), "y").schema
    rows = read_new_rows(write_text(tmp_path, 'x\n1,5\n\n3\n""\n\n'), schema)
    np.testing.assert_array_equal(rows.X.x, [1.5, np.nan, 3, np.nan])


def test_unit_without_number_is_missing(tmp_path):
    assert read_new_column(tmp_path, ["90 kW", "75 kW"], ["kW"]).X.x.isna().all()
