"""The user's settings for an ensemble, and the workers that fit it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from joblib import delayed
from tqdm import tqdm

from bttkm.ensemble.splits import MAX_FOLD_COUNT
from bttkm.members.task import Limits
from bttkm.resources import count_local_workers, create_worker_pool, get_worker_count

MIN_THREAD_ROWS = 20_000  # from here on NumPy releases the GIL long enough for threads to scale


class EnsembleOptions(NamedTuple):
    """The estimator's parameters that control the fit. None leaves a choice to the data."""

    limits: Limits = Limits()
    member_types: tuple[str, ...] | None = None
    n_members: int | None = None
    n_jobs: int | None = None
    verbose: bool = False
    is_forecast: bool = False  # select for times after the training range

    @property
    def fold_count(self) -> int:
        return min(self.n_members or MAX_FOLD_COUNT, MAX_FOLD_COUNT)

    @property
    def max_round_count(self) -> int | None:
        """The largest number of tensor-train candidates, each with one train for each fold."""
        return self.n_members and self.n_members // self.fold_count


@dataclass(frozen=True)
class ParallelRunner:
    """Runs jobs on ``row_count`` rows through joblib, and advances a progress bar."""

    n_jobs: int | None
    row_count: int
    progress_bar: tqdm

    @property
    def local_worker_count(self) -> int:
        return count_local_workers(self.n_jobs)

    def __call__(self, jobs: Sequence[Callable[[], Any]]) -> list[Any]:
        prefer = "threads" if self.row_count >= MIN_THREAD_ROWS else "processes"
        worker_count = min(get_worker_count(self.n_jobs), MAX_FOLD_COUNT) if len(jobs) > 1 else 1
        pool = create_worker_pool(worker_count, prefer=prefer, batch_size=1)
        results = pool(delayed(job)() for job in jobs)
        self.progress_bar.update(len(jobs))
        return results
