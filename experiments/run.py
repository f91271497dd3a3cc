"""``bttkm-run``: compose a config, run the experiment that it names, and write its outputs.

An experiment NAME is two files, and needs no registration. ``conf/experiment/NAME.yaml`` starts
with ``# @package _global_`` and holds ``experiment: NAME`` and the experiment's keys.
``studies/NAME.py`` defines

- ``Settings``, a dataclass that extends ``config.CommonSettings`` with those keys;
- ``run_experiment(settings) -> Results``, whose table becomes ``results.csv``. If its ``failure``
  column has any text, everything is still written and the exit status is non-zero;
- ``write_report(results, settings, output_directory) -> str``, which writes the figures and tables
  from the files in ``output_directory`` alone, and returns the text to print;
- ``SCORE_COLUMNS``, whose means go into a sweep's summary, with the plotted one first.

The numerical libraries are imported lazily, which keeps ``--help`` fast.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

import bttkm
from bttkm.errors import InputError

from .runner import sweep
from .runner.arguments import normalize_arguments
from .runner.config import resolve_user_path
from .runner.job_records import read_records
from .runner.messages import EXPECTED_ERRORS, format_error
from .runner.outputs import list_hydra_files
from .runner.saved_run import load_saved_run
lazy from .runner.study import list_input_paths, redraw_study, run_study

SHOULD_SHOW_TRACEBACK = os.environ.get("HYDRA_FULL_ERROR") == "1"


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command line ``argv``, by default the process's."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    if "--version" in arguments:
        print(f"bttkm-run {bttkm.__version__}")
        return
    with _exit_on_expected_error():
        if any(argument.startswith("redraw=") for argument in arguments):
            _redraw_outputs(arguments)
            return
        arguments = normalize_arguments(load_saved_run(arguments))
        with _set_hydra_arguments(arguments), sweep.summarize_on_exit():
            hydra.main("pkg://bttkm.conf", "config", version_base="1.3")(run_job)()


def run_job(config: DictConfig) -> None:
    """Run Hydra's task. In a sweep a failure is recorded, not raised, so other jobs continue."""
    hydra_config = HydraConfig.get()
    output_directory = Path(hydra_config.runtime.output_dir)
    hydra_files = list_hydra_files(output_directory, hydra_config.output_subdir)
    if hydra_config.mode != RunMode.MULTIRUN:
        with _exit_on_expected_error():  # before Hydra adds its own lines
            run_study(config, output_directory, hydra_files)
        return
    with sweep.record_job(hydra_config, hydra_files) as record:
        record.inputs = [str(path) for path in list_input_paths(config)]
        record.scores = run_study(config, output_directory, hydra_files)


def _redraw_outputs(arguments: list[str]) -> None:
    """Handle ``redraw=`` without starting Hydra, which would create a directory for a new run."""
    paths = {}
    for argument in arguments:
        key, _, value = argument.partition("=")
        paths[key] = resolve_user_path(value.strip("'\""))
    source_directory = paths.pop("redraw")
    output_directory = paths.pop("hydra.run.dir", source_directory)
    if paths:
        raise InputError(f"redraw= uses the run's saved settings, and not {', '.join(paths)}")
    if records := read_records(source_directory):
        sweep.redraw_summary(records, source_directory, output_directory)
    else:
        redraw_study(source_directory, output_directory)


@contextmanager
def _exit_on_expected_error() -> Iterator[None]:
    """Turn an interrupt or one of `EXPECTED_ERRORS` into a short message and a non-zero exit."""
    try:
        yield
    except KeyboardInterrupt:
        print("bttkm-run: interrupted", file=sys.stderr)
        sys.exit(130)
    except EXPECTED_ERRORS as error:
        if SHOULD_SHOW_TRACEBACK:
            raise
        sys.exit(f"bttkm-run: {format_error(error)}")


@contextmanager
def _set_hydra_arguments(arguments: list[str]) -> Iterator[None]:
    """Give Hydra ``arguments``, and make it raise its errors instead of printing them."""
    original_argv = sys.argv
    original_full_error = os.environ.get("HYDRA_FULL_ERROR", "0")
    sys.argv = ["bttkm-run", *arguments]
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        yield
    finally:
        sys.argv = original_argv
        os.environ["HYDRA_FULL_ERROR"] = original_full_error
