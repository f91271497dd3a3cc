import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from bttkm.experiments.reporting.split_report import ERROR, make_model_cells
from bttkm.experiments.reporting.tables import Number, write_table
from bttkm.experiments.run import main


def test_writes_csv_markdown_and_latex(tmp_path):
    scores = {
        ("NLL", "a0"): Number(0.5, 0.25),
        ("NLL", "b"): Number(-0.125, 0.5, is_bold=True),
        ("NLL", "c"): Number(1e-5, format_spec="g"),
    }
    rows = [{("", "Dataset"): name} | scores for name in ("=1+1", "a_b & 50% $x^2$", "007")]
    text = write_table(rows, tmp_path / "table", "95 % of it")

    assert re.search(r"007 +0.500 ± 0.250  -0.125 ± 0.500  1e-05", text)
    markdown = re.sub(" +", " ", (tmp_path / "table.md").read_text(encoding="utf-8"))
    assert r"| a\_b \& 50% \$x^2\$ | 0.500 ± 0.250 | **-0.125 ± 0.500** |" in markdown
    latex = re.sub(" +", " ", (tmp_path / "table.tex").read_text())
    assert r"\multicolumn{1}{c}{} & \multicolumn{3}{c}{NLL} \\" in latex
    assert r"a\_b \& 50\% \$x\textasciicircum{}2\$ & 0.500 $\pm$ 0.250 & \textbf{$-$0.125" in latex
    for part in ("$a_0$", "& $10^{-5}$", r"\caption{95 \% of it}", r"\label{tab:table}"):
        assert part in latex
    first = pd.read_csv(tmp_path / "table.csv").iloc[0]
    assert (first["Dataset"], first["NLL: b"], first["NLL: b (sd)"]) == ("'=1+1", -0.125, 0.5)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_a_wide_table_and_the_committed_ones_fit_an_a4_page(tmp_path):
    wide = {(group, f"model {i}"): Number(1234.5, 67.8) for group in "AB" for i in range(12)}
    write_table([{("", "Dataset"): "a long name " * 4} | wide] * 20, tmp_path / "wide", "Wide.")
    main([f"redraw={Path(__file__).parents[3]}/outputs/thesis", f"hydra.run.dir={tmp_path}"])
    files = sorted(tmp_path.glob("*.tex"))
    body = "\\clearpage\n".join(path.read_text("utf-8") for path in files)
    page = rf"\documentclass[a4paper]{{article}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "page.tex").write_text(page, "utf-8")
    log = subprocess.check_output(["pdflatex", "-halt-on-error", "page"], cwd=tmp_path)
    assert not re.findall(b"Overfull.*|Float too large.*", log)


@pytest.mark.parametrize(
    ("differences", "expected"), [([0.1, 0.11, 0.09], True), ([3, -1, 1], False)]
)
def test_bold_needs_a_difference_that_is_consistent_over_splits(differences, expected):
    first = pd.DataFrame({"model": "a", "split": range(3), "rmse": [2.0, 5.0, 9.0]})
    second = first.assign(model="b", rmse=first["rmse"] + differences)
    results = pd.concat([first, second], ignore_index=True)
    results = results.assign(dataset="d", error_rate=float("nan"), failure=None)
    cells = make_model_cells(results, "d", ["a", "b"], ERROR, "RMSE")
    assert [cell.is_bold for cell in cells.values()] == [expected, False]


def test_a_score_in_tiny_or_huge_units_keeps_its_digits():
    assert str(Number(3.216e-9, 1e-10)) == "3.22e-09 ± 1e-10"
    assert str(Number(3.216e9)) == "3.22e+09"
