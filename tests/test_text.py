"""Escaping of user text for spreadsheets, LaTeX and Markdown."""

import csv

import pandas as pd
import pytest

from bttkm.text import escape_latex, escape_markdown, write_csv


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_write_csv_escapes_formulas(tmp_path, dtype):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "-1.5", "-", "a_b & 50%", None]
    frame = pd.DataFrame({"=1+1": pd.Series(cells, dtype=dtype), "n": -1})
    before = frame.copy()
    write_csv(frame, tmp_path / "a.csv")
    header, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert header == ["'=1+1", "n"]
    assert [row[0] for row in rows] == ["'" + c for c in cells[:6]] + cells[6:9] + [""]
    assert {row[1] for row in rows} == {"-1"}
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("text", "latex", "markdown"),
    [
        ("a_b & 50%", r"a\_b \& 50\%", r"a\_b \& 50%"),
        ("$x^2$", r"\$x\textasciicircum{}2\$", r"\$x^2\$"),
        ("\\input{a}", r"\textbackslash{}input\{a\}", r"\\input{a}"),
        ("[a|\n<b>", r"{[}a\textbar{} \textless{}b\textgreater{}", r"\[a\| \<b\>"),
    ],
)
def test_escapes_markup(text, latex, markdown):
    assert (escape_latex(text), escape_markdown(text)) == (latex, markdown)
