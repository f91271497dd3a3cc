"""Type inference and parsing of a single column of a file."""

import numpy as np
import pandas as pd
import pytest
from table_files import read_test_column, write_text

from bttkm.data import read_training_table
from bttkm.errors import InputError

NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1e3", "+2", "-.5", "7.", "−3", "１２"], [1000, 2, -0.5, 7, -3, 12]),
        (["1,234.5", "12", "1,23,456"], [1234.5, 12, 123456]),
        (["1.234,5", "0,25", "1.000"], [1234.5, 0.25, 1000]),
        (["1\u202f234,5", "1'000", "2 000 000"], [1234.5, 1000, 2e6]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["$1,200.50", "-$3", "$-4", "($5)", "$ (6)", "7"], [1200.5, -3, -4, -5, -6, 7]),
        (["12,5 €", "€ 3"], [12.5, 3]),
        (["15%", "7.5 %"], [0.15, 0.075]),
        (["36 months", "60 months"], [36, 60]),
        (["80 m2", "95.5 m2"], [80, 95.5]),
        (["7:30", "12:15 am", "1:45 PM"], [7.5, 0.25, 13.75]),
        (["1", "", "NA", "n/a", "None", "?", "-", "#DIV/0!", "nan"], [1] + [NAN] * 8),
        ([" $ -   ", "$ (30.00)", "-", "$1,200.00", "NA"], [0, -30, 0, 1200, NAN]),
        (["1,200.50-", "3-", "4"], [-1200.5, -3, 4]),
        (["- €", "12,5 €", "–"], [0, 12.5, 0]),
        (["(30.00)", "-", "12.50"], [-30, 0, 12.5]),
        ([*range(60, 90), "90+", "90+"], [*range(60, 90), 90, 90]),
        (["1", "#SPILL!", "#CALC!", "#GETTING_DATA"], [1, NAN, NAN, NAN]),
        (["1", "#¡DIV/0!", "#ÜBERLAUF!", "#N/D", "Err:502", "-nan"], [1] + [NAN] * 5),
        ([" 1,234.00 ", " -   ", " 55.00 "], [1234, 0, 55]),
        (["5,- €", "7,50 €", "-- €"], [5, 7.5, 0]),
        (["Rp 5.000,50", "Rp -"], [5000.5, 0]),
        (["<0.5", "0.7", "2.5", "1,000.5 or more"], [0.5, 0.7, 2.5, 1000.5]),
        (["$10+", "$5"], [10, 5]),
        (["1.5D+02", "-2.5D-01"], [150, -0.25]),
        (["10.2021", "3.1415"], [10.2021, 3.1415]),
        (["True", "false", ""], [1, 0, NAN]),
        (["2 days 03:00:00", "0 days 00:30:00"], [51, 0.5]),
        (["20240131", "20249999"], [20240131, 20249999]),
        (["5h 45m", "10h", "30m", "2h30", "1d 2h"], [5.75, 10, 0.5, 2.5, 26]),
        (["1 hr 15 mins", "2 hours and 30 minutes", "1m30s"], [1.25, 2.5, 0.025]),
        (["PT1H30M", "P1DT12H", "PT45M"], [1.5, 36, 0.75]),
        (["90 min", "2 h", "1.5 h"], [1.5, 2, 1.5]),
        (["1:30", "2h 15m"], [1.5, 2.25]),
        (["5m", "12m", "7.5m"], [5, 12, 7.5]),
        (["-1:30", "0:45", "-0:15", "+2:00"], [-1.5, 0.75, -0.25, 2]),
        (["-1 days +23:00:00", "-2 days, 23:30:00", "0 days 01:00:00"], [-1, -24.5, 1]),
        (["-1h 30m", "2h 15m"], [-1.5, 2.25]),
        (["21.00.00", "01.30.00", "10.12.00", "7.45.00"], [21, 1.5, 10.2, 7.75]),
        (["5.3 l/100km", "7 l/100 km", "6,000.5 l/100km"], [5.3, 7, 6000.5]),
        (["120 g CO2/km", "95 g CO2/km"], [120, 95]),
        (["1.5 kg CO2e", "2 kg CO2e"], [1.5, 2]),
        (["5:45 h", "0:30 h"], [5.75, 0.5]),
        (["01.06.00", "02.12.00"], [1.1, 2.2]),
        (["1.2 kg/m3", "2 kg/m3"], [1.2, 2]),
        (["9.8 m/s^2", "2 m/s^2"], [9.8, 2]),
        (["5 mg per 100 g", "7 mg per 100 g"], [5, 7]),
        (["90 kW", " kW", "110 kW", "null kW", "- kW"], [90, NAN, 110, NAN, NAN]),
        (["5 %", "%", "6 %"], [0.05, NAN, 0.06]),
        (["0.5", "***", "*", "****.*", "######", "2"], [0.5, NAN, NAN, NAN, NAN, 2]),
    ],
    ids=str,
)
def test_parses_numbers(tmp_path, cells, expected):
    np.testing.assert_array_equal(read_test_column(tmp_path, cells).X.x, expected)


def test_parses_floats_without_rounding(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300) * 10.0 ** rng.integers(-300, 300, 300)
    x[:200] = rng.normal(size=200)
    assert read_test_column(tmp_path, x).X.x.tolist() == x.tolist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-01-31", "2024/2/1", "2024年2月2日"], ["2024-01-31", "2024-02-01", "2024-02-02"]),
        (["31/01/2024", "01/02/2024", ""], ["2024-01-31", "2024-02-01", None]),
        (["1/31/24", "2/1/55"], ["2024-01-31", "1955-02-01"]),
        (["31 Jan 2024", "Thursday, February 1st, 2024"], ["2024-01-31", "2024-02-01"]),
        (["31-JAN-24", "Sept 2024", "2024-10"], ["2024-01-31", "2024-09-01", "2024-10-01"]),
        (["Jan-21", "MARCH 22", "Dec '99"], ["2021-01-01", "2022-03-01", "1999-12-01"]),
        (["2010-11", "2010-12", "2011-01"], ["2010-11-01", "2010-12-01", "2011-01-01"]),
        (["2024Q1", "Q3 2024", "2024M11"], ["2024-01-01", "2024-07-01", "2024-11-01"]),
        (["2021-W05", "0000-00-00", "02.2021"], ["2021-02-01", None, "2021-02-01"]),
        (["01JAN2021:10:00:00", "Jan 4, 2021 at 3:00 PM"], ["2021-01-01 10", "2021-01-04 15"]),
        (["31.01.2024 21.30.00", "01.02.2024 7.05.00"], ["2024-01-31 21:30", "2024-02-01 07:05"]),
        (["13.01.55", "02.03.24"], ["1955-01-13", "2024-03-02"]),
        (["9999-12-31", "1066-10-14"], ["9999-12-31", "1066-10-14"]),
        (["20240131", "20240201"], ["2024-01-31", "2024-02-01"]),
        (["'2024-01-31", '="2024-02-01"'], ["2024-01-31", "2024-02-01"]),
        (["Mi, 31.01.2024", "Do, 01.02.2024"], ["2024-01-31", "2024-02-01"]),
        (["31012024", "01022024"], ["2024-01-31", "2024-02-01"]),
        (["01312024", "02012024"], ["2024-01-31", "2024-02-01"]),
        (["20240131T103000", "20240201090000"], ["2024-01-31 10:30", "2024-02-01 09:00"]),
        (
            ["2024년 1월 31일", "2024_02_01", "2024-W05-5"],
            ["2024-01-31", "2024-02-01", "2024-02-02"],
        ),
        (["31 01 2024", "01.02.2024 г."], ["2024-01-31", "2024-02-01"]),
        (["31st of January 2024", "2024-02-01 (Thu)"], ["2024-01-31", "2024-02-01"]),
        (["Thu Feb  1 10:00:00 2024", "31/01/2024 - 9:00"], ["2024-02-01 10", "2024-01-31 09"]),
        (["Thu Feb 01 10:00:00 +0100 2024", "NA"], ["2024-02-01 09", None]),
        (["2024-03-01 10:00 CET", "2024-04-01 9:00 PM CEST"], ["2024-03-01 10", "2024-04-01 21"]),
        (
            ["Thu Feb 01 2024 10:00:00 GMT+0100 (Central European Time)", ""],
            ["2024-02-01 09", None],
        ),
        (["2024-01-31 10:00:00.5", "NA"], ["2024-01-31 10:00:00.5", None]),
        (["2024-01-31T10:00+01:30", "1/31/2024 2:05 PM"], ["2024-01-31 08:30", "2024-01-31 14:05"]),
        (["2024-01-31T10:00:00Z", "2024-01-31 23:00-05"], ["2024-01-31 10:00", "2024-02-01 04:00"]),
    ],
    ids=str,
)
def test_parses_dates(tmp_path, cells, expected):
    np.testing.assert_array_equal(
        read_test_column(tmp_path, cells).X.x, np.array(expected, "M8[us]")
    )


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "NA", "Gas", "null"],
        ["None", "NA", "None"],
        ["01234", "20500", "01234"],
        ["1st", "2nd", "3rd", "1st"],
        ["A1", "B2", "10-20", "=1+1"],
        ["May", "June", "May"],
        ["Marketing 2021", "Marine 2021", "Junior 2021"],
        ["1. Never Married", "2. Married", "2. Married"],
        ["Decile 1", "Decile 2", "Octane 95"],
        ["2010-11", "2011-12"],
        ["1999/00", "2010/11", "2012/13"],
        ["Jan 21", "Jan 31", "Feb 10"],
        ["0", "1", "2", "3+"] * 2,
        ["1", "2", "5", "U"] * 2,
        ["<1", "1", "2-4", "5 or more"] * 2,
        ["2", "4", "more"] * 2,
        ["1", "2", "3", "Don't know"] * 2,
        ["May 2021", "Marketing 2021"] * 2,
        ["1 Bedroom 2020", "2 Bedroom 2021"] * 2,
        ["2010-11", "2011-12", "2012-2013"] * 2,
        ["1.2.10", "1.3.11", "2.0.12"] * 2,
        ["<2.5", ">=2.5"],
        ["<10%", ">=10%"],
        ["<$25,000", "$25,000-$50,000", "$50,000+"],
        ["2020 M3", "2021 M5"],
        ["Batch 2024-01-31", "Batch 2024-02-01"],
        ["2024-01-31 Sunny", "2024-02-01 Sunny"],
        ["01022024", "04471150"],
        ["Lot 12 Block 2020", "Lot 13 Block 2021"] * 2,
        ["#red", "#wow!", "#red"],
        ["250.83", "428", "414.01", "486", "276", "V57", "V45", "E888"] * 2,
        ["< 1 year", "2 years", "10+ years"],
        ["1Story", "2Story", "1.5Fin", "SFoyer", "1Story", "2Story", "1Story"],
        ["1.6 TDI", "2.0 TSI", "1.4 Turbo"] * 2,
        ["XL", "2XL", "3XL"] * 2,
        ["1d", "1w", "1m"] * 2,
        ["*", "**", "***"] * 2,
        ["AA", "Aa", "aa"] * 2,
        ["AABB", "AAbb", "AaBb", "aabb", "other"] * 2,
        ["RrYy", "rryy", "RRYY"] * 2,
        ["A/A", "A/a", "a/a"] * 2,
        ["AB", "Ab", "aB", "ab"] * 2,
        ["mW", "MW", "kW"] * 2,
        ["XBXb", "XbXb", "XBY", "XbY"] * 2,
        ["mPa", "MPa"] * 2,
    ],
    ids=str,
)
def test_keeps_labels_of_categories(tmp_path, cells):
    assert read_test_column(tmp_path, cells).X.x.tolist() == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2", "about 3", "4"], "'about 3' in row 4, which is not a number"),
        (["1", "2", "3"] + ["not taken"] * 9, r"'not taken' in row 5 \(and 8 more\)"),
        ([*range(40), "broken", "not taken", "see notes"], "'broken' in row 42"),
        ([*range(40), "1O5"], "'1O5' in row 42"),
        ([*range(40), "12k", "15k", "20k"], "whose unit differs"),
        (["1.5", "2,5"], "'2,5' in row 3, with a decimal comma, and '1.5' in row 2"),
        (["1,234", "950"], "'1,234' in row 2, where the mark could be"),
        (["900", "800", "1.2k"], "'1.2k' in row 4, whose unit differs"),
        (["5%", "6%", "0.07"], "'0.07' in row 4, whose unit differs"),
        (["$5", "$6", "€7"], "'€7' in row 4, whose unit differs"),
        (["1", "-inf"], "infinite"),
        (["1", "1e999"], "infinite"),
        (["01/02/2024", "03/04/2024"], "date_order='dmy' or date_order='mdy'"),
        (["31/01/24", "15/02/24"], "date_order='dmy' or date_order='ymd'"),
        (["31/01/2024", "30/01/2024", "01/31/2024"], "'01/31/2024' in row 4, .* order dmy"),
        (["2024-01-31", "2024-02-30"], "'2024-02-30' in row 3, which cannot be read as a date"),
        (["2024-01-31", "2024-02-01", "soon"], "'soon' in row 4, which cannot be read as a date"),
        (["31 janv. 2024", "1 févr. 2024"], "cannot be read as a date"),
        (["31-janv.-24", "01-févr.-24"], "cannot be read as a date"),
        (["Mittwoch, 31. Januar 2024", "Donnerstag, 1. Februar 2024"], "cannot be read as a date"),
        (["01022024", "03042024"], "date_order='dmy' or date_order='mdy'"),
        (["2024-W01", "2024-W60"], "'2024-W60' in row 3, which cannot be read as a date"),
        ([1, 2, 3] * 9 + ["broken"], "'broken' in row 29"),
        (["2024-01-31", "2024-02-29"] * 9 + ["2024-02-30"], "'2024-02-30' in row 20"),
        (["M", "m", "F"], "letter_case"),
        (["1.5 kg", "2.5 kg", "3.5 lb", "4.5 kg"], "'3.5 lb' in row 4, whose unit differs"),
        (["1.5 kW", "2.5 kW", "hp", "4.5 kW"], "'hp' in row 4, which is not a number"),
        ([*(f"{hours}h 5m" for hours in range(30)), "5.5 kg"], "whose unit differs"),
    ],
    ids=str,
)
def test_rejects_ambiguous_value_with_row_number(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        read_test_column(tmp_path, cells)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234", "950"], {"decimal": "."}, [1234, 950]),
        (["1,234", "950"], {"decimal": ","}, [1.234, 950]),
        (["01/02/2024"], {"date_order": "dmy"}, [pd.Timestamp("2024-02-01")]),
        (["01/02/2024"], {"date_order": "mdy"}, [pd.Timestamp("2024-01-02")]),
        (["1", "TBD", "-999"], {"missing": ["tbd", "-999"]}, [1, None, None]),
        (["1", "2", "4+"], {"kinds": {"X": "category"}}, ["1", "2", "4+"]),
        (["1.5", "-999.0"], {"missing": ["-999"]}, [1.5, None]),
        (["$1", "-"], {"missing": ["-"]}, [1, None]),
        (range(1, 21), {"kinds": {"x": "number"}}, list(range(1, 21))),
        (["007", "012"], {"kinds": {"x": "number"}}, [7, 12]),
        (["Aa", "aa", "aa"], {"letter_case": "keep"}, ["Aa", "aa", "aa"]),
        (["M", "m", "m"], {"letter_case": "ignore"}, ["m", "m", "m"]),
    ],
    ids=str,
)
def test_option_resolves_ambiguity(tmp_path, cells, options, expected):
    read = read_test_column(tmp_path, cells, **options).X.x
    assert [None if pd.isna(value) else value for value in read] == expected


def test_infers_decimal_mark_from_other_columns(tmp_path):
    path = write_text(tmp_path, "x;y\n1.234;0,5\n2.500;1,5\n")
    assert read_training_table(path, "y").X.x.tolist() == [1234, 2500]
    with pytest.raises(InputError, match="decimal=','"):
        read_test_column(tmp_path, ["1.234", "2.500"], separator=";")


@pytest.mark.parametrize(
    ("name", "cells", "expected_type"),
    [
        ("id", range(30), "left out"),
        ("CustomerID", range(500, 530), "left out"),
        ("Unnamed: 0", range(30), "left out"),
        ("ticket", [f"P-{i}" for i in range(30)], "left out"),
        ("ticket", [f"{i}A{i % 7}" for i in range(30)], "left out"),
        ("account", [f"{i:05}" for i in range(30)], "left out"),
        ("address", [f"{i + 1} {'ABCDEFGHIJ'[i % 10]}field St" for i in range(25)], "left out"),
        ("remark", ["", "NA", ""], "left out"),
        ("store_id", [7, 8, 9] * 10, "category"),
        ("year", range(1990, 2020), "number"),
        ("paid", range(0, 150, 5), "number"),
        (
            "fare",
            [f"PC {17000 + i}" if i % 4 == 0 else 34000 + 7 * i for i in range(40)],
            "left out",
        ),
        ("boat", [*range(1, 25), "A", "B", "C D", "5 7", "13 15 B"] * 3, "category"),
    ],
)
def test_excludes_identifier_columns(tmp_path, name, cells, expected_type):
    table = read_test_column(tmp_path, list(cells), name)
    assert table.columns.iloc[0, :2].tolist() == [name, expected_type]
    assert (name in table.X) == (expected_type != "left out")


def test_describes_dashes_and_censored_values(tmp_path):
    description = read_test_column(tmp_path, ["1.5", "-", "<0.5"]).columns["values"][0]
    assert (
        description
        == "0.5 to 1.5; a dash is a missing value; '<0.5' in row 4 is read as its number"
    )


def test_keeps_column_names_that_differ_in_case(tmp_path):
    table = read_training_table(write_text(tmp_path, "T,t,y\n1,2,3\n4,5,6\n"), "y")
    assert table.X.to_dict("list") == {"T": [1, 4], "t": [2, 5]}


@pytest.mark.parametrize(
    "spellings",
    [
        ["Yes", "yes", "YES"],
        ["McDonald", "MCDONALD", "mcdonald"],
        ["New York", "New york", "NEW YORK"],
        ["Anna", "anna"],
    ],
    ids=str,
)
def test_merges_inconsistently_typed_labels(tmp_path, spellings):
    table = read_test_column(tmp_path, [spellings[0], *spellings, "other"] * 2)
    assert set(table.X.x) == {spellings[0], "other"}
