"""A small table of numbers, categories and dates, and helpers that write and read table files."""

import numpy as np
import pandas as pd

from bttkm.data import read_training_table


def make_houses(row_count=40, seed=0):
    rng = np.random.default_rng(seed)
    area = rng.uniform(40, 200, row_count).round(1)
    town = rng.choice(["Delft", "Den Haag", "Zürich"], row_count)
    price = 3000 * area + np.where(town == "Zürich", 1e5, 0) + rng.normal(0, 1e4, row_count)
    sold = np.datetime64("2023-01-01", "us") + rng.integers(0, 500, row_count).astype("m8[D]")
    return pd.DataFrame({"area": area, "town": town, "sold": sold, "price": price.round(2)})


def join_lines(*lines):
    return "\n".join(lines) + "\n"


def write_text(directory, text, name="table.csv"):
    path = directory / name
    path.write_bytes(text.encode())
    return path


def read_columns(directory, columns, separator=",", **options):
    """Write ``columns`` to a text file, and read it with the target "y"."""
    path = directory / "columns.csv"
    pd.DataFrame(columns).to_csv(path, index=False, sep=separator)
    return read_training_table(path, "y", **options)


def read_test_column(directory, cells, name="x", **options):
    """Read a training table whose first input has these ``cells``, with a second input "z"."""
    indices = np.arange(len(cells))
    columns = {name: cells, "z": indices % 3 - 50, "y": 20 + 7 * indices % 31}
    return read_columns(directory, columns, **options)
