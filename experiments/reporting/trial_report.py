"""The tables of the studies of time, exposure and constraints."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from .tables import Number, Row, write_table

REFERENCE_MODEL = "auto"
# The scores that are averaged, each with its heading and its format.
MEAN_SCORES = {
    "coverage95": ("95 % coverage", ".3f"),
    "short_coverage95": ("Short exposures", ".3f"),
    "band_coverage95": ("Effect bands", ".3f"),
    "proportionality_error": ("Doubling error", ".0e"),
    "violation_fraction": ("Violations", ".3f"),
    "cpu_seconds": ("CPU seconds", ".1f"),
}


def write_trial_report(
    results: pd.DataFrame, model_labels: Mapping[str, str], caption: str, output_directory: Path
) -> str:
    """Write ``tables``, with a row for each table, and ``summary``; return the summary's text."""
    losses = results["loss"]
    keys = [results[name] for name in ("role", "dataset", "repeat")]
    reference = losses.where(results["model"] == REFERENCE_MODEL).groupby(keys).transform("max")
    results = results.assign(log_ratio=np.log(losses / reference))
    text = ""
    for stem, key in (("tables", "dataset"), ("summary", "group")):
        rows = [
            {("", "Role"): str(role), ("", "Tables"): str(name)}
            | _summarize_rows(group, model_labels)
            for (role, name), group in results.groupby(["role", key], sort=False)
        ]
        text = write_table(rows, output_directory / stem, caption)
    return text


def _summarize_rows(results: pd.DataFrame, model_labels: Mapping[str, str]) -> Row:
    """Return each model's geometric mean loss ratio, and its mean of each of `MEAN_SCORES`."""
    score_names = [name for name in MEAN_SCORES if name in results]
    means = results.groupby("model", sort=False)[["log_ratio", *score_names]].mean()
    row: Row = {}
    for model, log_ratio in means["log_ratio"].dropna().items():
        if model != REFERENCE_MODEL:
            ratio = Number(float(np.exp(log_ratio)), format_spec=".3f")
            row["Loss over auto's", model_labels[str(model)]] = ratio
    for name in score_names:
        heading, format_spec = MEAN_SCORES[name]
        for model, mean in means[name].dropna().items():
            row[heading, model_labels[str(model)]] = Number(mean, format_spec=format_spec)
    return row
