"""One schema for arrays and for the frames of every library."""

import datetime
import json
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from table_files import make_houses

from bttkm.data.schema import UNSEEN, Schema
from bttkm.errors import InputError
from bttkm.storage.migrations.version_2_schema import upgrade_schema

NAN = np.nan
DAY = 86400
HOUSES = make_houses().assign(wait=pd.to_timedelta(np.arange(40), "h"), lift=np.arange(40) % 2 == 0)


def make_frame(values, name="x"):
    return pd.DataFrame({name: values})


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        pa.table,
        pa.record_batch,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object),
    ],
)
def test_matches_columns_by_name_in_any_library(convert):
    schema = Schema.infer(HOUSES)
    assert schema.column_types == ["number", "category", "date", "number", "number", "number"]
    assert Schema.infer(convert(HOUSES)) == schema
    shuffled = convert(HOUSES.assign(extra="e").iloc[:, ::-1])
    assert_array_equal(schema.encode(shuffled), schema.encode(HOUSES))
    with pytest.raises(InputError, match="no column 'area', 'sold'"):
        schema.encode(convert(HOUSES.drop(columns=["area", "sold"])))


def test_matches_unnamed_columns_by_index():
    schema = Schema.infer(HOUSES)
    rows = HOUSES.to_numpy().tolist()
    assert (schema.named, Schema.infer(rows).named) == (True, False)
    assert_array_equal(schema.encode(rows), schema.encode(HOUSES))
    assert_array_equal(Schema.infer(rows).encode(HOUSES), schema.encode(HOUSES))
    with pytest.raises(InputError, match="X has 2 features"):
        schema.encode([[1, 2]])


def test_does_not_copy_numeric_array():
    X = np.arange(6.0).reshape(3, 2)
    assert np.shares_memory(Schema.infer(X).encode(X), X)


@pytest.mark.parametrize(
    ("values", "kind", "numbers"),
    [
        (["1970-01-02", None, "3 Jan 1970"], "date", [DAY, NAN, 2 * DAY]),
        ([datetime.date(1970, 1, 2), None], "date", [DAY, NAN]),
        (np.array(["9999-12-31"], "M8[s]"), "date", [253402214400]),
        (pd.array([datetime.date(9999, 12, 31)], "date32[pyarrow]"), "date", [253402214400]),
        (pd.PeriodIndex(["1970-02", None], freq="M"), "date", [31 * DAY, NAN]),
        (["00501", "10001", "00501"], "category", [0, 1, 0]),
        (pd.Categorical([3, 1, 2, None]), "category", [2, 0, 1, NAN]),
        (["b", "", "a"], "category", [1, NAN, 0]),
        (["1.5", "NA", 2, "15e-1"], "number", [1.5, NAN, 2, 1.5]),
        ([Decimal("1.234"), None], "number", [1.234, NAN]),
        ([True, None, False], "number", [1, NAN, 0]),
        (["TRUE", "", "false"], "number", [1, NAN, 0]),
        (np.array([2, "NaT"], "m8[ms]"), "number", [0.002, NAN]),
    ],
    ids=str,
)
def test_infers_type_and_encodes_values(values, kind, numbers):
    schema = Schema.infer(make_frame(values))
    assert schema.column_types == [kind]
    assert_array_equal(schema.encode(make_frame(values))[:, 0], numbers)
    assert_array_equal(schema.encode_column(values, 0), numbers)


def test_integers_under_identifier_name_are_labels():
    assert Schema.infer(make_frame([7, 8, 7], "store_id")).column_types == ["category"]
    assert Schema.infer(make_frame([7.0, 8, 7], "store_id")).column_types == ["number"]


def test_matches_label_by_closest_spelling():
    schema = Schema.infer(make_frame(["Delft", "Aa", "aa", "007"]))
    labels = [" DELFT.", "aa", "AA", 7.0, "n/a", "Ede", None]
    assert_array_equal(schema.encode_column(labels, 0), [2, 3, UNSEEN, 0, NAN, UNSEEN, NAN])


@pytest.mark.parametrize("missing_value", [NAN, None, "", pd.NaT])
def test_ignores_column_that_was_empty(missing_value):
    schema = Schema.infer(make_frame([missing_value] * 3))
    assert np.isnan(schema.encode(make_frame(["text", 5, np.inf]))).all()


def test_infers_levels_from_selected_rows():
    schema = Schema.infer([[1, "a"], [2, "b"], [3, "c"]], [0], rows=[True, False, True])
    assert schema.levels == [["1", "3"], ["a", "c"]]


def test_encodes_dates_in_training_time_zone():
    noon = pd.to_datetime(["2024-01-15 12:00", "2024-07-15 12:00"])
    local = noon.tz_localize("Europe/Amsterdam")
    schema = Schema.infer(make_frame(local))
    for same in (local, local.tz_convert("Asia/Tokyo"), noon, local.tz_convert("UTC").astype(str)):
        assert_array_equal(schema.encode_column(same, 0) % DAY, [DAY / 2] * 2)
    assert schema.decode_column(schema.encode_column(local, 0), 0).tolist() == local.tolist()


def test_decode_inverts_encode():
    frame = HOUSES.assign(floor=pd.Categorical(np.arange(40) % 11))
    schema = Schema.infer(frame, categorical=["lift"])
    for index, numbers in enumerate(schema.encode(frame).T):
        assert schema.decode_column(numbers, index).tolist() == frame.iloc[:, index].tolist()
    assert schema.decode_column([NAN, UNSEEN], 1).isna().all()


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (make_frame([1.5, 2.5, "broken"]), "'broken' in row 2, .* categorical_features"),
        (make_frame(["01/02/2024"]), "order of day, month and year is ambiguous. Convert"),
        (make_frame([[1], [2]]), "not one value"),
        (make_frame([1j]), "Complex"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "2 columns are called 'a'"),
        (np.ones(3), "Reshape"),
        (np.ones((0, 2)), "0 sample"),
        (make_frame([1, np.inf]), "'x' is infinite .* row 1"),
    ],
)
def test_rejects_invalid_table(X, message):
    with pytest.raises(InputError, match=message):
        Schema.infer(X).encode(X)


def test_rejects_column_of_another_type():
    schema = Schema.infer(HOUSES)
    for changed in ({"area": HOUSES.sold}, {"sold": HOUSES.area}, {"area": HOUSES.town}):
        with pytest.raises(InputError, match=f"Column '{next(iter(changed))}' has"):
            schema.encode(HOUSES.assign(**changed))


def test_schema_round_trips_through_record_and_pickle():
    frame = HOUSES.assign(sold=HOUSES.sold.dt.tz_localize("+01:00"), rate="5%", none=None)
    schema = Schema.infer(frame)
    schema.encode(frame)
    assert Schema.from_record(json.loads(json.dumps(schema.to_record()))) == schema
    assert pickle.loads(pickle.dumps(schema)) == schema


def test_rejects_invalid_record():
    record = Schema.infer(HOUSES).to_record()
    for part in (record, *record["columns"]):
        for key, value in list(part.items()):
            for invalid_value in (5, [[]], {"a": 1}):
                part[key] = invalid_value
                with pytest.raises(InputError):
                    Schema.from_record(record)
            del part[key]
            with pytest.raises(InputError):
                Schema.from_record(record)
            part[key] = value
    for index, invalid_value in [
        (2, {"zone": "Mars"}),
        (1, {"label_type": "real"}),
        (1, {"name": "area"}),
    ]:
        record = Schema.infer(HOUSES).to_record()
        record["columns"][index] |= invalid_value
        with pytest.raises(InputError):
            Schema.from_record(record)


def test_importing_schema_loads_neither_pandas_nor_arrow():
    code = "import sys, bttkm.data.schema; print({'pandas', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_upgrades_version_2_record():
    schema = Schema.infer(HOUSES)
    record = schema.to_record()
    for column in record["columns"]:
        column.pop("sentinels", None)
    assert Schema.from_record(upgrade_schema(record)) == schema
    assert "sentinels" not in record["columns"][0]


@pytest.mark.parametrize(
    ("training_values", "new_values"),
    [
        (pd.cut([5, 35], [0, 30, 60]), pd.cut([5, 35], [0.0, 30.0, 60.0])),
        (pd.cut([5, 35], [0.0, 30.0, np.inf]), ["(0, 30]", "(30,inf]"]),
        (pd.cut([0.05, 0.2], [0, 0.1, 0.3]), pd.cut([0.05, 0.2], np.float32([0, 0.1, 0.3]))),
        (pd.Categorical([0.1, 0.7]), pd.Categorical(np.float32([0.1, 0.7]))),
        (np.float32([0.1, 0.7]), [0.1, 0.7]),
        ([1.5, 2], ["1.50", Decimal("2.00")]),
    ],
    ids=str,
)
def test_numerically_equal_labels_match(training_values, new_values):
    schema = Schema.infer(make_frame(training_values), categorical=["x"])
    assert_array_equal(schema.encode_column(new_values, 0), [0, 1])


def test_different_intervals_and_large_codes_do_not_match():
    schema = Schema.infer(make_frame(["(0, 30]", "123456790", "1000"]), categorical=["x"])
    assert_array_equal(schema.encode_column(["[0, 30)", "123456792", "1E3"], 0), [UNSEEN] * 3)


@pytest.mark.parametrize("dtype", [float, int, str, object, "M8[D]"])
def test_masked_entries_are_missing(dtype):
    X = np.ma.masked_array(
        np.array([[1, 2], [3, 4], [5, 6]]).astype(dtype), [[0, 1], [0, 0], [1, 0]]
    )
    assert_array_equal(np.isnan(Schema.infer(X).encode(X)), X.mask)
    assert_array_equal(np.isnan(Schema.infer(X).encode(list(X))), X.mask)


def test_matches_structured_array_by_name():
    schema = Schema.infer(pd.DataFrame({"a": [1.0], "b": [2.0]}))
    records = np.ma.masked_array([(20.0, 10.0)], [(False, True)], [("b", float), ("a", float)])
    assert_array_equal(schema.encode(records), [[NAN, 20]])


def test_reads_128_bit_integers():
    X = pl.DataFrame({"x": [1, None, -3]}, {"x": pl.Int128})
    assert_array_equal(Schema.infer(X).encode(X)[:, 0], [1, NAN, -3])


def test_sentinel_in_frame_is_a_number():
    X = make_frame([1.5, 2.5, -999])
    assert_array_equal(Schema.infer(X).encode(X), X)
