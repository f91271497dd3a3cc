"""The tables and the figure of the speed experiment."""

from pathlib import Path

import pandas as pd
from scipy.stats import gmean

from bttkm.plotting.style import COLOURS, GREY, create_figure, save_figure

from .tables import Row, make_number_cell, write_table

PART_CAPTIONS = {
    "textbook": "CPU seconds per sweep on one thread, at the thesis's sizes with no pruning. The "
    "textbook is equations 2-23 to 2-27 in NumPy, with one matrix product each.",
    "scaling": "CPU seconds per sweep on one thread and peak memory of inference, with the default "
    "prior and basis and no pruning.",
    "tasks": "Seconds per call at the default settings. N is the number of rows that the model "
    "was fitted to, and also the number predicted or read. The memory is the whole process's.",
    "gp": "Seconds per fit beside scikit-learn's exact GP. The extrapolated time follows the power "
    "of N between the GP's two largest sizes, kept between 2 and 3.",
    "auto": "Seconds per call of auto: with a category of many levels, on one thread; and on a "
    "large table beside default CatBoost. The memory is the whole process's.",
}
_AXIS_LABELS = {"N": "rows N", "D": "inputs D", "R": "rank R", "M": "features M"}
_HEADINGS = {
    **{axis: (axis, ",.0f") for axis in _AXIS_LABELS},
    "textbook_seconds": ("Textbook (s)", ".3g"),
    "seconds": ("Seconds", ".3g"),
    "speedup": ("Speed-up", ".1f"),
    "peak_mb": ("Peak MB", ",.1f"),
    "test_error": ("Test RMSE or error", None),
}


def write_part_table(part: str, records: pd.DataFrame, stem: Path) -> str:
    """Write the table of one part's ``records``, with the columns that it measured."""
    records = records.dropna(axis=1, how="all")
    speedups = records.get("speedup", pd.Series()).dropna()
    if part == "textbook" and len(speedups) > 1:
        mean_record = {"case": "geometric mean", "speedup": gmean(speedups)}
        records = pd.concat([records, pd.DataFrame([mean_record])])
    rows = []
    for record in records.to_dict("records"):
        row: Row = {("", "Case"): record["case"]}
        for key, (title, format_spec) in _HEADINGS.items():
            if key in record:
                row["", title] = make_number_cell(record[key], format_spec)
        rows.append(row)
    return write_table(rows, stem, PART_CAPTIONS[part])


def draw_scaling(records: pd.DataFrame, stem: Path) -> None:
    """Draw the time above the memory against each size, beside a line of proportional growth."""
    figure, panels = create_figure(2, len(_AXIS_LABELS), figsize=(9.0, 4.4), sharex="col")
    for column, (axis, label) in zip(panels.T, _AXIS_LABELS.items(), strict=True):
        axis_records = records[records["case"] == axis]
        sizes = axis_records[axis].to_numpy()
        for panel, key, colour in zip(column, ("seconds", "peak_mb"), COLOURS, strict=False):
            values = axis_records[key].to_numpy()
            (reference_line,) = panel.loglog(sizes, values[0] * sizes / sizes[0], ":", color=GREY)
            panel.loglog(sizes, values, "o-", color=colour)
            panel.yaxis.set_major_formatter("{x:,g}")
            if values.max() < 30 * values.min():
                panel.locator_params(axis="y", subs=(1, 2, 5))
            panel.minorticks_off()
        fixed_sizes = [
            f"{name} = {axis_records[name].iloc[0]:,.0f}" for name in _AXIS_LABELS if name != axis
        ]
        column[0].set_title(", ".join(fixed_sizes), fontsize=8)
        column[1].set_xlabel(label)
        if axis in ("R", "M"):
            column[1].set_xticks(sizes, [f"{size:g}" for size in sizes])
    panels[0, 0].set_ylabel("seconds per sweep")
    panels[1, 0].set_ylabel("peak memory (MB)")
    figure.legend([reference_line], ["proportional growth"], loc="outside lower center")
    save_figure(figure, stem)
