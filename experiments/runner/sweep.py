"""A sweep's summary, gathered from one record for each job in the sweep's directory.

Going through files makes it the same for every launcher. Every job has a record before any starts,
so one that is killed, or never runs, still has its row.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, read_write

from bttkm.errors import InputError

from .config import resolve_user_path
from .job_records import JobRecord, read_records, remove_records
from .messages import EXPECTED_ERRORS, format_error
from .outputs import MANIFEST_FILE, Manifest, StagedOutputs, report_stale_files
lazy from ..reporting.sweep_report import write_summary
lazy from .launchers import guard_launcher


@dataclass
class _ActiveSweep:
    """What `SweepStart`, which Hydra instantiates, passes to `summarize_on_exit`."""

    exit_stack: ExitStack
    directory: Path | None = None


_active_sweeps: list[_ActiveSweep] = []


@dataclass
class SweepStart(Callback):
    """Replaces an earlier sweep's records, and tells the jobs in which ``directory`` they are."""

    directory: str | None = None

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        """Write a record for every job of the sweep that ``config`` describes."""
        directory = Path(config.hydra.sweep.dir).absolute()
        remove_records(directory)
        _active_sweeps[-1].directory = directory
        _active_sweeps[-1].exit_stack.enter_context(guard_launcher(config.hydra.launcher))
        quoted = QuotedString(str(directory), Quote.single).with_quotes()
        with read_write(config.hydra.overrides.hydra):
            config.hydra.overrides.hydra.append(f"hydra.callbacks.sweep.directory={quoted}")
        if config.hydra.runtime.choices["hydra/sweeper"] == "basic":
            for number, overrides in enumerate(_expand_overrides(config)):
                JobRecord(number, list(overrides)).write_to(directory)


def _expand_overrides(config: DictConfig) -> Iterator[tuple[str, ...]]:
    """Yield each job's overrides: the Cartesian product, as Hydra's basic sweeper orders it."""
    parameters = config.hydra.sweeper.params or {}
    texts = [*(f"{key}={value}" for key, value in parameters.items()), *config.hydra.overrides.task]
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())
    alternatives = {}
    for override in parser.parse_overrides(texts):
        key = override.get_key_element()
        if override.is_sweep_override():
            values = list(override.sweep_string_iterator())
        else:
            values = [override.get_value_element_as_str()]
        alternatives[key] = [f"{key}={value}" for value in values]
    return product(*alternatives.values())


@contextmanager
def record_job(hydra_config: Any, hydra_files: Sequence[Path]) -> Iterator[JobRecord]:
    """Yield the record of the job that runs in this block. An exception becomes its failure."""
    sweep_directory = Path(hydra_config.callbacks.sweep.directory)
    record = JobRecord(
        number=hydra_config.job.num,
        overrides=list(hydra_config.overrides.task),
        failure="the job did not finish: its process was killed or interrupted",
        sweep_dir=str(resolve_user_path(hydra_config.sweep.dir)),
        outputs=[str(path) for path in hydra_files],
    )
    record.write_to(sweep_directory)
    try:
        yield record
        record.failure = None
    except Exception as error:
        record.failure = format_error(error) if isinstance(error, EXPECTED_ERRORS) else repr(error)
    job_directory = Path(hydra_config.runtime.output_dir)
    names = [MANIFEST_FILE, *Manifest.read_from(job_directory).digests]
    record.outputs += [str(job_directory / name) for name in names]
    record.write_to(sweep_directory)


@contextmanager
def summarize_on_exit() -> Iterator[None]:
    """Summarise the sweep that runs in this block, if any, and raise if one of its jobs failed."""
    sweep = _ActiveSweep(ExitStack())
    _active_sweeps.append(sweep)
    launcher_error: BaseException | None = None
    try:
        with sweep.exit_stack:
            yield
    except (Exception, KeyboardInterrupt) as error:
        if sweep.directory is None:
            raise
        launcher_error = error
    finally:
        _active_sweeps.pop()
    if sweep.directory is not None:
        _finish_sweep(sweep.directory, launcher_error)


def _finish_sweep(directory: Path, launcher_error: BaseException | None) -> None:
    """Write the summary of the records in ``directory``, and raise the failures as one error."""
    records = read_records(directory)
    resolved_directories = [record.sweep_dir for record in records if record.sweep_dir]
    if not resolved_directories and isinstance(launcher_error, EXPECTED_ERRORS):
        raise launcher_error  # a bad key, found before any job could start
    failures = [f"job {record.number}: {record.failure}" for record in records if record.failure]
    summary_directory = Path(os.path.commonpath(resolved_directories or [str(directory)]))
    other_paths = [Path(path) for record in records for path in record.outputs]
    other_paths.append(directory / "multirun.yaml")
    has_succeeded = not failures and launcher_error is None
    stale_count = _publish_summary(records, summary_directory, has_succeeded, other_paths)
    report_stale_files(stale_count, summary_directory)

    if failures and not isinstance(launcher_error, KeyboardInterrupt):
        lines = [f"{len(failures)} of {len(records)} jobs failed", *failures]
        if launcher_error:
            first_line = str(launcher_error).strip().partition("\n")[0]
            lines.append(f"The launcher stopped: {first_line}")
        raise InputError("\n".join(lines)) from launcher_error
    if launcher_error:
        raise launcher_error


def redraw_summary(records: list[JobRecord], source_directory: Path, directory: Path) -> None:
    """Write the summary of ``records``, read from ``source_directory``, to ``directory``."""
    is_same_directory = directory.exists() and directory.samefile(source_directory)
    _publish_summary(records, directory, should_remove_stale=not is_same_directory)


def _publish_summary(
    records: list[JobRecord],
    directory: Path,
    should_remove_stale: bool,
    other_paths: Sequence[Path] = (),
) -> int:
    """Write and print the summary. Return how many files of an earlier run remain."""
    input_paths = [Path(path) for record in records for path in record.inputs]
    outputs = StagedOutputs(directory, input_paths)
    for record in records:
        record.write_to(outputs.directory)
    print(f"\n{write_summary(records, outputs.directory)}")
    remove_records(directory)
    stale_count = outputs.publish_files(
        should_remove_stale=should_remove_stale,
        other_paths=[path for path in other_paths if path != directory / MANIFEST_FILE],
    )
    print(f"\nSummary written to {directory}")
    return stale_count
