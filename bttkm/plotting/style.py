"""The shared figure style. Figures are created without pyplot, and so need no display."""

import os
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from bttkm.atomic import write_atomically
from bttkm.text import collapse_whitespace, truncate_text

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
GREY = "#6E6E6E"
DPI = 200
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.7,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#E8E8E8",
    "grid.linewidth": 0.6,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "savefig.dpi": DPI,
    "pdf.fonttype": 42,
    "text.usetex": False,
    "text.parse_math": True,
}
# For Chinese, Japanese and Korean names, which matplotlib's own font lacks.
_CJK_FONTS = {"Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic"}
_REPRODUCIBLE_METADATA: dict[str, dict[str, Any]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None},
}


def create_figure(nrows: int = 1, ncols: int = 1, **options: Any) -> tuple[Figure, Any]:
    """Return a figure and its axes. ``options`` are ``figsize`` and those of ``Figure.subplots``.

    This updates ``rcParams``, which artists read when they are created. A public function must
    therefore build its figure inside ``matplotlib.rc_context()``.
    """
    matplotlib.rcParams.update(_STYLE)
    installed_fonts = sorted(_CJK_FONTS.intersection(fontManager.get_font_names()))
    matplotlib.rcParams["font.family"] = ["DejaVu Sans", *installed_fonts]
    figsize = options.pop("figsize", (0.6 + 3.4 * ncols, 0.4 + 2.6 * nrows))
    figure = Figure(figsize=figsize, dpi=DPI, layout="constrained")
    return figure, figure.subplots(nrows, ncols, **options)


def format_label(text: object, width: int | None = None) -> str:
    """Return ``text`` escaped so that matplotlib draws it literally, cut to ``width``."""
    line = collapse_whitespace(text)
    if width is not None:
        line = truncate_text(line, width)
    if line.startswith("_"):  # a legend would leave the label out
        line = "\N{ZERO WIDTH SPACE}" + line
    return line.replace("$", r"\$")


def write_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write one PNG or PDF atomically. The same figure always gives the same bytes."""
    with write_atomically(path) as temporary_path:
        figure.savefig(
            temporary_path, metadata=_REPRODUCIBLE_METADATA[Path(path).suffix[1:].lower()]
        )


def save_figure(figure: Figure, stem: str | os.PathLike[str]) -> None:
    """Write ``stem.png`` and ``stem.pdf``."""
    for suffix in _REPRODUCIBLE_METADATA:
        write_figure(figure, f"{os.fspath(stem)}.{suffix}")
