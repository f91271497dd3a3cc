"""Independent jobs in parallel, with a progress bar and a cache that lets a run resume."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import sha1
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import joblib
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import bttkm
from bttkm.atomic import write_atomically
from bttkm.errors import InputError
from bttkm.resources import create_worker_pool, handle_worker_failures, limit_blas_threads

from .config import CommonSettings, resolve_user_path

NUMERICAL_LIBRARIES = {"numpy", "scipy", "pandas", "scikit-learn", "lightgbm", "tensorly"}


def run_jobs[T](
    function: Callable[..., T],
    jobs: Sequence[Mapping[str, Any]],
    settings: CommonSettings,
    label: str,
    code_hash: str | None = None,
) -> list[T]:
    """Return ``[function(**job) for job in jobs]``, each computed on one thread.

    With ``settings.cache``, each result is stored as it arrives, under a hash of the job's
    arguments and of ``code_hash``. So a job must get everything that it depends on, data and seed
    included, as an argument. ``code_hash`` is the `hash_source_files` of all the code that the jobs
    run, by default the whole package. A result that is a dict with a ``failure`` is not stored.
    """
    cache_paths = []
    if settings.cache:
        cache_directory = resolve_user_path(settings.cache)
        cache_directory.mkdir(parents=True, exist_ok=True)
        code_hash = code_hash or hash_package_source()
        for job in jobs:
            key = joblib.hash((function, dict(job), code_hash), hash_name="sha1")
            cache_paths.append(cache_directory / f"{key}.joblib")
    results = _read_cached_results(cache_paths)
    pending_indices = [index for index in range(len(jobs)) if index not in results]
    calls = (joblib.delayed(_run_job)(index, function, jobs[index]) for index in pending_indices)
    with (
        handle_worker_failures(),
        _open_workers(settings, len(pending_indices)) as parallel,
        tqdm(desc=label, total=len(jobs), initial=len(results), leave=False) as progress_bar,
    ):
        for index, result in parallel(calls):
            results[index] = result
            is_failure = isinstance(result, dict) and "failure" in result
            if cache_paths and not is_failure:
                _write_cached_result(result, cache_paths[index])
            progress_bar.update()
    return [results[index] for index in range(len(jobs))]


def _read_cached_results(paths: Sequence[Path]) -> dict[int, Any]:
    """Return the results whose cache entry exists and is intact, by index in ``paths``."""
    results = {}
    for index, path in enumerate(paths):
        with suppress(Exception):  # unpickling a corrupt file can raise anything
            digest, content = joblib.load(path)
            if digest == sha1(content).digest():
                results[index] = pickle.loads(content)
    return results


def _write_cached_result(result: object, path: Path) -> None:
    content = pickle.dumps(result)
    with write_atomically(path) as temporary_path:
        joblib.dump((sha1(content).digest(), content), temporary_path)


def _run_job[T](index: int, function: Callable[..., T], job: Mapping[str, Any]) -> tuple[int, T]:
    with limit_blas_threads(), threadpool_limits(1, user_api="openmp"):
        return index, function(**job)


@contextmanager
def _open_workers(settings: CommonSettings, job_count: int) -> Iterator[joblib.Parallel]:
    """Yield a `Parallel` on local processes, or on the Dask cluster at ``settings.dask``."""
    options = {"return_as": "generator_unordered", "batch_size": 1}
    if settings.dask is None:
        worker_count = min(joblib.effective_n_jobs(settings.n_jobs), job_count)
        yield create_worker_pool(max(worker_count, 1), **options)
        return
    try:
        distributed = import_module("distributed")
    except ImportError as error:
        raise InputError("dask= needs the package's `dask` extra: pip install '.[dask]'") from error
    try:
        client = distributed.Client(settings.dask)
    except (OSError, ValueError) as error:
        raise InputError(f"dask: no scheduler answers at {settings.dask} ({error})") from error
    with client, joblib.parallel_config(backend="dask"):
        yield joblib.Parallel(-1, **options)


def hash_source_files(paths: Iterable[Path]) -> str:
    """Return a hash of the files at ``paths`` and of the versions of `NUMERICAL_LIBRARIES`."""
    versions = {
        (distribution.name, distribution.version)
        for distribution in distributions()
        if distribution.name in NUMERICAL_LIBRARIES
    }
    contents = [path.read_bytes() for path in paths]
    return joblib.hash((contents, sorted(versions)), hash_name="sha1")


@cache
def hash_package_source() -> str:
    """Return the `hash_source_files` of every module of the library and of the experiments."""
    roots = (Path(bttkm.__file__).parent, Path(__file__).parents[1])
    return hash_source_files(path for root in roots for path in sorted(root.rglob("*.py")))
