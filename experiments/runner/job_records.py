"""The record of each job of a sweep, stored as one JSON file in the sweep's directory."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bttkm.atomic import write_atomically

RECORDS_DIRECTORY = ".jobs"


@dataclass
class JobRecord:
    """What is known of one job of a sweep. ``failure`` is None once it has succeeded."""

    number: int
    overrides: list[str]
    failure: str | None = "the job did not start"
    sweep_dir: str | None = None  # as this job resolves it, since it may hold a swept key
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)

    def write_to(self, sweep_directory: Path) -> None:
        """Replace this job's record in ``sweep_directory``."""
        (sweep_directory / RECORDS_DIRECTORY).mkdir(parents=True, exist_ok=True)
        path = sweep_directory / RECORDS_DIRECTORY / f"{self.number}.json"
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(json.dumps(asdict(self)))


def read_records(directory: Path) -> list[JobRecord]:
    """Return the job records in ``directory`` by job number, or none if it holds no sweep."""
    records = [JobRecord(**json.loads(path.read_text())) for path in _list_record_paths(directory)]
    return sorted(records, key=lambda record: record.number)


def remove_records(directory: Path) -> None:
    """Delete the job records in ``directory``."""
    for path in _list_record_paths(directory):
        path.unlink()


def _list_record_paths(directory: Path) -> list[Path]:
    return list((directory / RECORDS_DIRECTORY).glob("[0-9]*.json"))
