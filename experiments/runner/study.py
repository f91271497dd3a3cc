"""One experiment, from its config to its output directory."""

import pkgutil
from collections.abc import Sequence
from dataclasses import asdict, fields
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd
from omegaconf import DictConfig, OmegaConf

import bttkm
from bttkm.errors import InputError
from bttkm.text import write_csv

from .. import studies
from ..reporting.tables import read_table
from .config import CommonSettings, Results, list_input_keys, resolve_user_path, validate_config
from .datasets import expand_path_pattern
from .outputs import Manifest, StagedOutputs, check_no_overwrite, copy_file, report_stale_files
from .saved_run import CONFIG_FILE, read_saved_settings

RESULTS_FILE = "results.csv"
# What redraw= reads from a directory that has no manifest.
DEFAULT_DATA_FILES = (RESULTS_FILE, CONFIG_FILE, "bounds.csv", "settings.csv", "pictures.npz")


def run_study(
    config: DictConfig, output_directory: Path, hydra_files: Sequence[Path] = ()
) -> dict[str, float]:
    """Run the experiment of ``config`` into ``output_directory``, and print its report.

    Return the mean of each score, and its standard deviation under the suffix ``_sd``. If a row
    of the results is a failure, write everything and then raise an InputError with the causes.
    """
    module = _import_study(config.experiment)
    settings = validate_config(config, module.Settings)
    input_paths = list_input_paths(config)
    check_no_overwrite(input_paths, [output_directory / RESULTS_FILE])
    results = module.run_experiment(settings)
    failures = results.table.get("failure", pd.Series()).dropna().unique()

    outputs = StagedOutputs(output_directory, input_paths)
    has_succeeded = False
    try:
        _write_data_files(results, settings, outputs.directory)
        table = read_table(outputs.directory / RESULTS_FILE)
        print(module.write_report(table, settings, outputs.directory))
        has_succeeded = len(failures) == 0
    finally:  # an error in the report must not lose the results
        stale_count = outputs.publish_files(
            should_remove_stale=has_succeeded,
            data_files=[RESULTS_FILE, CONFIG_FILE, *results.files],
            other_paths=hydra_files,
        )
        report_stale_files(stale_count, output_directory)
    print(f"\nWritten to {output_directory}")
    if len(failures):
        raise InputError("\n".join(failures))
    scores = table[module.SCORE_COLUMNS].dropna(axis=1, how="all").astype(float)
    return scores.mean().to_dict() | scores.std(ddof=0).add_suffix("_sd").to_dict()


def redraw_study(source_directory: Path, output_directory: Path) -> None:
    """Write the tables and figures of the run in ``source_directory`` to ``output_directory``."""
    saved_settings = read_saved_settings(source_directory / CONFIG_FILE)
    if saved_settings is None:
        raise InputError(f"redraw: {source_directory} has no {CONFIG_FILE} of a finished run")
    module = _import_study(saved_settings["experiment"])
    keys = [setting.name for setting in fields(module.Settings)]
    settings = module.Settings(**{key: saved_settings.get(key) for key in keys})
    data_files = Manifest.read_from(source_directory).data_files or DEFAULT_DATA_FILES
    data_files = [name for name in data_files if (source_directory / name).is_file()]

    outputs = StagedOutputs(output_directory)
    is_same_directory = source_directory.samefile(output_directory)
    try:
        for name in data_files:
            copy_file(source_directory / name, outputs.directory / name)
        table = read_table(outputs.directory / RESULTS_FILE)
        print(module.write_report(table, settings, outputs.directory))
    except (LookupError, ValueError, FileNotFoundError) as error:
        outputs.remove_staging()
        raise InputError(
            f"redraw: the files in {source_directory} are corrupt, or from another version "
            f"({error!r})"
        ) from error
    if is_same_directory:
        for name in data_files:
            (outputs.directory / name).unlink()
    outputs.publish_files(should_remove_stale=not is_same_directory, data_files=data_files)
    print(f"\nWritten to {output_directory}")


def list_input_paths(config: DictConfig) -> list[Path]:
    """Return the user's files that the run of ``config`` reads."""
    paths = []
    for key in ["dataset.path", *list_input_keys(_import_study(config.experiment).Settings)]:
        value = OmegaConf.select(config, key)
        for pattern in value if OmegaConf.is_list(value) else [value]:
            if pattern:
                paths += expand_path_pattern(pattern)
    return paths


def _import_study(experiment: str) -> ModuleType:
    """Import the module of ``studies/`` that implements ``experiment``."""
    if experiment in [module.name for module in pkgutil.iter_modules(studies.__path__)]:
        module = import_module(f"{studies.__name__}.{experiment}")
        if hasattr(module, "run_experiment"):
            return module
    raise InputError(f"experiment must be one of those in bttkm-run --help, not {experiment}")


def _write_data_files(results: Results, settings: CommonSettings, directory: Path) -> None:
    """Write ``results.csv``, ``config.yaml`` and ``results.files`` in the staging ``directory``."""
    config = OmegaConf.to_yaml({"version": bttkm.__version__} | _serialize_settings(settings))
    files = {RESULTS_FILE: results.table, CONFIG_FILE: config.encode(), **results.files}
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            write_csv(content, path)


def _serialize_settings(settings: CommonSettings) -> dict[str, Any]:
    """Return ``settings`` with absolute input paths, so that a rerun can start anywhere."""

    def to_absolute(value: Any) -> Any:
        if isinstance(value, list):
            return [to_absolute(item) for item in value]
        return value and str(resolve_user_path(value))

    values = asdict(settings)
    for key in list_input_keys(type(settings)):
        values[key] = to_absolute(values[key])
    if "path" in values.get("dataset", {}):
        values["dataset"]["path"] = to_absolute(values["dataset"]["path"])
    return values
