"""Keeping a sweep going when one of its jobs is killed, under the joblib and submitit launchers."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import psutil
from hydra.core.utils import JobReturn, JobStatus
from joblib import ParallelBackendBase, register_parallel_backend
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from joblib.parallel import LokyBackend
from omegaconf import DictConfig
lazy from submitit import SlurmJob

from bttkm.resources import exit_with_parent

_SUBMITTED_SUFFIX = "_submitted.pkl"  # submitit writes JOB_ID_submitted.pkl for each job


def guard_launcher(launcher: DictConfig) -> AbstractContextManager[None]:
    """Return the context in which the launcher with the settings ``launcher`` has to run."""
    if "submitit_folder" in launcher:
        return _wait_for_submitit_jobs(launcher.submitit_folder, is_slurm="partition" in launcher)
    if "pre_dispatch" in launcher:
        return _isolate_joblib_jobs()
    return nullcontext()


class ProcessPerJobBackend(ParallelBackendBase):
    """A joblib backend that runs each job of a sweep in a new process.

    In a shared pool, one killed worker terminates all the others. Here it ends only its job, whose
    record already says that it did not finish.
    """

    supports_retrieve_callback = True

    def effective_n_jobs(self, n_jobs: int) -> int:
        """Return the number of jobs that run at once."""
        return LokyBackend(nesting_level=0).effective_n_jobs(n_jobs)

    def configure(self, n_jobs: int = 1, parallel: Any = None, **options: Any) -> int:
        """Start one thread for each concurrent job. The thread waits for the job's process."""
        worker_count = self.effective_n_jobs(n_jobs)
        self._threads = ThreadPoolExecutor(worker_count)
        return max(worker_count, 2)  # for 1, joblib would run the jobs in this process

    def submit(self, func: Any, callback: Callable[[Future], None]) -> Future:
        """Schedule the batch of jobs ``func``, and call ``callback`` when it has ended."""
        future = self._threads.submit(_run_in_new_process, func)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Future) -> list[JobReturn]:
        """Return the results of a batch that has ended."""
        return future.result()

    def get_nested_backend(self) -> tuple[LokyBackend, None]:
        """Give a job's splits processes, as outside a sweep. Threads would share a CPU clock."""
        return LokyBackend(nesting_level=0), None

    def terminate(self) -> None:
        """Cancel the jobs that have not started."""
        self._threads.shutdown(wait=False, cancel_futures=True)


def _run_in_new_process(batch: Any) -> list[JobReturn]:
    with ProcessPoolExecutor(1, initializer=exit_with_parent, initargs=(os.getpid(),)) as executor:
        try:
            return executor.submit(batch).result()
        except BrokenProcessPool:  # any other status would stop Hydra's sweeper
            return [JobReturn(status=JobStatus.COMPLETED) for _ in range(len(batch))]


@contextmanager
def _isolate_joblib_jobs() -> Iterator[None]:
    """Register `ProcessPerJobBackend` as "loky", the only backend that Hydra's launcher selects."""
    register_parallel_backend("loky", ProcessPerJobBackend)
    try:
        yield
    finally:
        register_parallel_backend("loky", LokyBackend)


@contextmanager
def _wait_for_submitit_jobs(directory_template: str, is_slurm: bool) -> Iterator[None]:
    """If the launcher raises at a killed job, wait for the other jobs that it submitted."""
    root_directory = Path(directory_template.partition("%")[0]).absolute()
    earlier_job_ids = _list_submitted_jobs(root_directory)
    try:
        yield
    except Exception:
        job_ids = _list_submitted_jobs(root_directory) - earlier_job_ids
        if is_slurm:
            for job_id in job_ids:
                SlurmJob(directory_template, job_id).wait()
        else:  # a local job's id is that of a child process
            for child in psutil.Process().children():
                if str(child.pid) in job_ids:
                    with suppress(psutil.NoSuchProcess):
                        child.wait()
        raise


def _list_submitted_jobs(directory: Path) -> set[str]:
    paths = directory.rglob(f"*{_SUBMITTED_SUFFIX}")
    return {path.name.removesuffix(_SUBMITTED_SUFFIX) for path in paths}
