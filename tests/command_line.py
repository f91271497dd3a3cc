"""``bttkm-run``, called in the test's process."""

import pandas as pd
import pytest

from bttkm.experiments.run import main

TOY_OVERRIDES = ["splits=2", "R_max=2", "M_max=4", "max_iter=2"]
# The quickest complete run: it has no distribution and no ELBO, so it draws no figure.
LINEAR_OVERRIDES = ["dataset=yacht", "model=linear", "splits=2"]


def run_command(output_directory, *overrides):
    """Run into ``output_directory``, by default on one process, and return the results table."""
    directory_overrides = [f"hydra.{mode}.dir='{output_directory}'" for mode in ("run", "sweep")]
    main(["n_jobs=1", *directory_overrides, *overrides])
    return pd.read_csv(output_directory / ("summary.csv" if "-m" in overrides else "results.csv"))


def get_error_message(output_directory, *overrides):
    """Return the message with which the command exits with a non-zero status."""
    with pytest.raises(SystemExit) as exit_info:
        run_command(output_directory, *overrides)
    assert isinstance(exit_info.value.code, str)
    return exit_info.value.code


def read_files(directory):
    """Return the content of every file under ``directory``, by relative path."""
    paths = filter(lambda path: path.is_file(), directory.rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
