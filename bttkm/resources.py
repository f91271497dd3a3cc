"""Threads, processes and memory."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil
from joblib import Parallel, effective_n_jobs
from joblib.externals.loky.process_executor import TerminatedWorkerError
from joblib.parallel import (
    LokyBackend,
    MultiprocessingBackend,
    SequentialBackend,
    ThreadingBackend,
    get_active_backend,
)
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from bttkm.errors import InputError, Option

# The files with a control group's memory limit and usage, and the prefix of its page cache's keys.
_CGROUP_LAYOUTS = (
    ("memory.max", "memory.current", ""),  # version 2
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),  # version 1
)


class BlasLimiter:
    """Limits the BLAS ``libraries`` to one thread, for any number of concurrent Python threads.

    A per-thread limit is set and restored by each thread. A process-wide limit is set by the first
    thread to enter, and restored by the last to leave.
    """

    def __init__(self, libraries: Sequence[LibController]) -> None:
        self._per_thread_libraries = [item for item in libraries if _has_per_thread_limit(item)]
        self._shared_libraries = [item for item in libraries if not _has_per_thread_limit(item)]
        self._lock = threading.Lock()
        self._user_count = 0
        self._original_shared_counts: list[int] = []

    @contextmanager
    def limit_threads(self) -> Iterator[None]:
        """Run the block with one BLAS thread in the calling thread."""
        with self._lock:
            if self._user_count == 0:
                self._original_shared_counts = self._set_shared_counts(None)
            self._user_count += 1
        original_counts = self.limit_current_thread()
        try:
            yield
        finally:
            _set_thread_counts(self._per_thread_libraries, original_counts)
            with self._lock:
                self._user_count -= 1
                if self._user_count == 0:
                    self._set_shared_counts(self._original_shared_counts)

    def limit_current_thread(self) -> list[int]:
        """Set the calling thread's per-thread limits to 1, and return their previous values."""
        return _set_thread_counts(self._per_thread_libraries, None)

    def _set_shared_counts(self, counts: list[int] | None) -> list[int]:
        # threadpoolctl ignores every thread but the one that last set OpenBLAS's shared count.
        OpenBLASController.clear_controlling_thread(force=True)
        previous_counts = _set_thread_counts(self._shared_libraries, counts)
        OpenBLASController.clear_controlling_thread()
        return previous_counts


def _has_per_thread_limit(library: LibController) -> bool:
    """Return whether threadpoolctl documents the limit of ``library`` as the calling thread's."""
    if library.internal_api == "openblas":
        return library.threading_layer == "openmp" and sys.platform != "win32"
    return library.internal_api == "mkl"


def _set_thread_counts(libraries: Sequence[LibController], counts: list[int] | None) -> list[int]:
    """Give each library its entry of ``counts``, or 1 for None, and return the previous counts."""
    previous_counts = [library.num_threads for library in libraries]
    for library, count in zip(libraries, counts or [1] * len(libraries), strict=True):
        library.set_num_threads(count)
    return previous_counts


import_module("scipy.linalg")  # loads NumPy's and SciPy's BLAS, so that the limiter finds both
_BLAS_LIMITER = BlasLimiter(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Run the block, or the decorated function, with BLAS on one thread.

    The matrices are small, and NumPy's and SciPy's BLAS pools slow each other down.
    """
    with _BLAS_LIMITER.limit_threads():
        yield


def get_worker_count(n_jobs: int | None) -> int:
    """Resolve ``n_jobs`` as joblib does, but None is every core unless `parallel_config` is set."""
    _, configured_n_jobs = get_active_backend()
    return effective_n_jobs(n_jobs or configured_n_jobs or -1)


def count_local_workers(n_jobs: int | None) -> int:
    """Return how many of joblib's ``n_jobs`` workers share this machine's memory.

    That is all of them under joblib's built-in backends. Under any other backend, such as Dask's,
    each worker is taken to have its own memory, and the count is 1.
    """
    backend, _ = get_active_backend()
    local_backends = (LokyBackend, MultiprocessingBackend, SequentialBackend, ThreadingBackend)
    return get_worker_count(n_jobs) if isinstance(backend, local_backends) else 1


@contextmanager
def open_thread_map(n_jobs: int | None, limiter: BlasLimiter = _BLAS_LIMITER) -> Iterator[Callable]:
    """Yield a `map` over ``n_jobs`` threads, each of which runs BLAS on one thread."""
    with limiter.limit_threads():
        thread_count = 1 if n_jobs == 1 else min(get_worker_count(n_jobs), os.cpu_count() or 1)
        if thread_count == 1:
            yield map
            return
        pool = ThreadPoolExecutor(thread_count, initializer=limiter.limit_current_thread)
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)


def create_worker_pool(n_jobs: int, **options: Any) -> Parallel:
    """Return joblib's `Parallel`, with processes that end when this one does, even if killed."""
    backend, _ = get_active_backend()
    if "initializer" not in backend.backend_kwargs:  # the caller's initializer is kept
        options |= {"initializer": exit_with_parent, "initargs": (os.getpid(),)}
    return Parallel(n_jobs, **options)


def exit_with_parent(parent_pid: int) -> None:
    """Start a thread that ends this process once the process ``parent_pid`` has ended."""

    def wait_and_exit() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()


@contextmanager
def handle_worker_failures() -> Iterator[None]:
    """Turn a killed joblib worker into a `ChildProcessError` of one line.

    joblib also replaces a worker whose heap has grown, and warns of a leak. That loses no work, so
    the warning is suppressed.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
        try:
            yield
        except TerminatedWorkerError:
            raise ChildProcessError(
                "A worker process was killed, most likely because memory ran out. Use fewer jobs "
                "or fewer rows."
            ) from None


def get_available_memory(
    cgroup_root: Path = Path("/sys/fs/cgroup"), membership_path: Path = Path("/proc/self/cgroup")
) -> float:
    """Return the bytes that this process can still allocate.

    That is the minimum of what is left on the machine, under ``ulimit -v`` and ``ulimit -d``, and
    in each control group (a container's or a Slurm job's) that ``membership_path`` lists.
    """
    available_bytes = [psutil.virtual_memory().available, *_iter_rlimit_remainders()]
    for directory in _iter_cgroup_directories(cgroup_root, membership_path):
        for limit_name, usage_name, key_prefix in _CGROUP_LAYOUTS:
            if (limit := _read_cgroup_file(directory / limit_name)).isdigit():
                usage = _read_cgroup_usage(directory / usage_name, key_prefix)
                available_bytes.append(int(limit) - usage)
    return float(max(min(available_bytes), 0))


def _iter_rlimit_remainders() -> Iterator[int]:
    """Yield the bytes left under each finite resource limit on memory. Only Linux enforces them."""
    if sys.platform == "linux":
        process = psutil.Process()
        memory = process.memory_info()
        for resource, usage in ((psutil.RLIMIT_AS, memory.vms), (psutil.RLIMIT_DATA, memory.data)):
            soft_limit, _ = process.rlimit(resource)
            if soft_limit not in (-1, psutil.RLIM_INFINITY):
                yield soft_limit - usage


def _iter_cgroup_directories(cgroup_root: Path, membership_path: Path) -> Iterator[Path]:
    """Yield the directory of each memory control group of this process, and of its ancestors."""
    for line in _read_cgroup_file(membership_path).splitlines():
        _, controllers, group_path = line.split(":", 2)
        if not controllers or "memory" in controllers:
            group = Path(group_path.lstrip("/"))
            for ancestor in (group, *group.parents):
                yield cgroup_root / controllers / ancestor


def _read_cgroup_usage(usage_path: Path, key_prefix: str) -> int:
    """Return the bytes that all of a group's processes use, without the reclaimable page cache."""
    usage = _read_cgroup_file(usage_path)
    if not usage:
        return psutil.Process().memory_info().rss
    lines = _read_cgroup_file(usage_path.with_name("memory.stat")).splitlines()
    statistics = dict(line.split() for line in lines)
    cache_keys = (f"{key_prefix}active_file", f"{key_prefix}inactive_file")
    return int(usage) - sum(int(statistics.get(key, 0)) for key in cache_keys)


def _read_cgroup_file(path: Path) -> str:
    """Return the text of ``path``, which is empty if this system has no such readable file."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def check_memory(required_bytes: float, row_count: int, rank: int, basis_count: int) -> None:
    """Raise an InputError if a fit of these sizes needs more bytes than are available."""
    available_bytes = get_available_memory()
    if required_bytes > available_bytes:
        raise InputError(
            f"This fit of {row_count:,} rows, at rank {rank} with {basis_count} features an input, "
            f"needs about {required_bytes / 1e9:,.1f} GB of memory and "
            f"{available_bytes / 1e9:,.1f} GB is free. Lower ",
            Option("M_max" if basis_count > max(rank**2, 64) else "R_max"),
            ".",
        )
