"""The table and the two figures of the Bayesian ALS experiment."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bttkm.plotting.style import COLOURS, GREY, create_figure, save_figure
from bttkm.text import format_count
from bttkm.typing import Array

from .tables import Number, Row, write_table

BAYESIAN_ALS = "Bayesian ALS"
ALS = "ALS"
AVERAGED_ALS = "ALS on the average"

_LINE_STYLES: dict[str, dict[str, Any]] = {
    ALS: {"color": COLOURS[1], "marker": "s"},
    BAYESIAN_ALS: {"color": COLOURS[0], "marker": "o"},
    AVERAGED_ALS: {"color": GREY, "linestyle": "--", "linewidth": 1.0},
}
# In a figure, "ALS" beside a sample count would suggest that it used every sample.
_FIGURE_LABELS = {ALS: "ALS on the latest", AVERAGED_ALS: AVERAGED_ALS, BAYESIAN_ALS: BAYESIAN_ALS}
_STUDY_LABELS = {"samples": "Random trains", "snr": "Random trains, by SNR", "image": "Image"}


def write_error_table(results: pd.DataFrame, stem: Path) -> str:
    """Write each method's error by study, SNR and sample count, and return the table's text."""
    rows: list[Row] = []
    for (study, snr, count), group in results.groupby(["study", "snr", "samples"], sort=False):
        row: Row = {
            ("", "Data"): _STUDY_LABELS[study],
            ("", "dB"): Number(snr, format_spec="g"),
            ("", "Samples"): Number(count, format_spec="d"),
        }
        for method in (BAYESIAN_ALS, ALS, AVERAGED_ALS):
            errors = group.loc[group["method"] == method, "error"]
            std = errors.std() if len(errors) > 1 else None
            row["Relative error", method] = Number(errors.mean(), std, ".3f")
        bayesian = group[group["method"] == BAYESIAN_ALS]
        row[BAYESIAN_ALS, "95 % coverage"] = Number(bayesian["coverage95"].mean())
        row[BAYESIAN_ALS, "CPU seconds"] = Number(bayesian["fit_seconds"].mean(), format_spec=".3g")
        rows.append(row)
    caption = (
        f"Mean ± standard deviation over {results['trial'].nunique()} random trains, and one "
        "image. Errors and coverage are against the noise-free tensor. Each fit runs on one thread."
    )
    return write_table(rows, stem, caption)


def plot_errors(results: pd.DataFrame, stem: Path) -> None:
    """Plot the mean error against the sample count and the SNR, with the interquartile range."""
    figure, (sample_axes, snr_axes) = create_figure(1, 2, sharey=True)
    sample_results = results[results["study"] == "samples"]
    snr_results = results[results["study"] == "snr"]
    _plot_error_curves(sample_axes, sample_results, "samples")
    _plot_error_curves(snr_axes, snr_results, "snr")
    sample_axes.set_title(f"At {sample_results['snr'].iloc[0]:g} dB")
    sample_axes.set(
        xscale="log", yscale="log", xlabel="Noisy samples", ylabel="Mean relative error"
    )
    snr_axes.set_title(f"After {format_count(int(snr_results['samples'].iloc[0]), 'sample')}")
    snr_axes.set_xlabel("Signal-to-noise ratio (dB)")
    for axis in (sample_axes.xaxis, sample_axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())
    sample_axes.fill_between([], [], color=GREY, alpha=0.18, lw=0, label="interquartile range")
    sample_axes.legend(loc="lower left")
    save_figure(figure, stem)


def plot_images(images: Mapping[str, Array], last_count: int, stem: Path) -> None:
    """Plot each method's image after 1 and after ``last_count`` samples, on one grey scale."""
    original = images["clean"]
    sample_counts = (1, last_count)
    figure, grid = create_figure(2, len(_FIGURE_LABELS) + 2, figsize=(9.3, 4.8))
    max_std = max(images[f"std {count}"].max() for count in sample_counts)

    def show_image(axes: Axes, image: Array, title: str) -> None:
        axes.imshow(image, cmap="gray", vmin=0, vmax=255)
        if image is not original:
            relative_error = np.linalg.norm(image - original) / np.linalg.norm(original)
            title += f"\nrelative error {relative_error:.2f}"
        axes.set_title(title, fontsize=8)

    show_image(grid[0, 0], images["noisy 1"], "One noisy sample")
    show_image(grid[1, 0], original, "Original")
    for row, count in zip(grid, sample_counts, strict=True):
        count_label = format_count(count, "sample")
        for axes, (method, label) in zip(row[1:-1], _FIGURE_LABELS.items(), strict=True):
            title = label if method == BAYESIAN_ALS else f"{label} of"
            show_image(axes, images[f"{method} {count}"], f"{title}\n{count_label}")
        std_image = row[-1].imshow(images[f"std {count}"], cmap="viridis", vmin=0, vmax=max_std)
        row[-1].set_title(f"{BAYESIAN_ALS}\n{count_label}\nstandard deviation", fontsize=8)
    figure.colorbar(std_image, ax=grid, shrink=0.8, pad=0.01).set_label("grey levels", size=8)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], frame_on=False)
    save_figure(figure, stem)


def _plot_error_curves(axes: Axes, results: pd.DataFrame, x_column: str) -> None:
    """Plot each method's mean error against ``x_column``."""
    for method, style in _LINE_STYLES.items():
        errors = results[results["method"] == method].groupby(x_column)["error"]
        mean = errors.mean()
        axes.plot(mean.index, mean, label=_FIGURE_LABELS[method], **style)
        if method != AVERAGED_ALS:
            lower = errors.quantile(0.25)
            upper = errors.quantile(0.75)
            axes.fill_between(mean.index, lower, upper, color=style["color"], alpha=0.18, lw=0)
