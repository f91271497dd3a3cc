"""Fits stay within the threads, processes and memory that they are given."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import joblib
import numpy as np
import psutil
import pytest
from joblib.parallel import ThreadingBackend
from threadpoolctl import threadpool_info, threadpool_limits

from bttkm import AutoBTTKMRegressor, InputError, resources

GIGABYTE = 10**9


class PerThreadLibrary(threading.local):
    """Stands for a BLAS library whose thread limit is the calling thread's."""

    num_threads = 8

    def __init__(self, internal_api):
        self.internal_api = internal_api
        self.threading_layer = "openmp"

    def set_num_threads(self, count):
        self.num_threads = count


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def run_overlapping_blocks(open_limit, get_count):
    """Return the counts inside and after the blocks of two threads, of which the first to enter is
    the first to leave. That order defeats a plain save and restore."""
    has_entered = [threading.Event(), threading.Event()]
    may_leave = [threading.Event(), threading.Event()]

    def run_block(index):
        with open_limit():
            has_entered[index].set()
            may_leave[index].wait(30)
            count_inside = get_count()
        return count_inside, get_count()

    with ThreadPoolExecutor(2) as pool:
        futures = []
        for index in range(2):
            futures.append(pool.submit(run_block, index))
            has_entered[index].wait(30)
        counts = []
        for event, future in zip(may_leave, futures, strict=True):
            event.set()
            counts.append(future.result())
    return counts


def test_process_wide_limit_holds_until_last_thread_leaves():
    with threadpool_limits(2, user_api="blas"):  # which makes this the controlling thread
        counts = run_overlapping_blocks(resources.limit_blas_threads, get_blas_thread_counts)
        assert [count_inside for count_inside, _ in counts] == [{1}, {1}]
        assert get_blas_thread_counts() == {2}


@pytest.mark.parametrize("internal_api", ["mkl", "openblas"])
def test_per_thread_limit_is_set_and_restored_in_each_thread(internal_api):
    library = PerThreadLibrary(internal_api)
    limiter = resources.BlasLimiter([library])
    counts = run_overlapping_blocks(limiter.limit_threads, lambda: library.num_threads)
    assert counts == [(1, 8), (1, 8)]


def test_thread_map_limits_each_of_its_threads():
    library = PerThreadLibrary("mkl")
    with resources.open_thread_map(2, resources.BlasLimiter([library])) as map_function:
        assert set(map_function(lambda _: library.num_threads, range(8))) == {1}
    assert library.num_threads == 8


@pytest.mark.parametrize("count", [1, 3])
def test_default_worker_count_follows_joblib_context(count):
    with joblib.parallel_config("threading", n_jobs=count):
        assert resources.get_worker_count(None) == count
        assert resources.get_worker_count(2) == 2
    assert resources.get_worker_count(None) == joblib.cpu_count()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_multiprocessing_backend_gives_same_model():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (150, 3))
    y = X[:, 1] + 3 * X[:, 0] * X[:, 1] + rng.normal(0, 0.1, 150)
    options = {"R_max": 2, "M_max": 6, "max_iter": 5, "random_state": 0}
    with joblib.parallel_config("multiprocessing", n_jobs=2):
        model = AutoBTTKMRegressor(**options).fit(X, y)
    expected = AutoBTTKMRegressor(n_jobs=1, **options).fit(X, y).predict(X)
    np.testing.assert_array_equal(model.predict(X), expected)


def test_workers_of_remote_backend_do_not_count_as_local():
    class ClusterBackend(joblib.ParallelBackendBase):
        def effective_n_jobs(self, n_jobs):
            return 64

    with joblib.parallel_config(ClusterBackend()):
        assert resources.count_local_workers(-1) == 1
    with joblib.parallel_config(ThreadingBackend()):
        assert resources.count_local_workers(64) == 64


V2_STATISTICS = f"anon 1\nactive_file {GIGABYTE}\ninactive_file {2 * GIGABYTE}"
V1_FILES = {
    "memory/job/memory.limit_in_bytes": 9 * GIGABYTE,
    "memory/job/memory.usage_in_bytes": 7 * GIGABYTE,
    "memory/job/memory.stat": f"inactive_file 5\ntotal_inactive_file {GIGABYTE}",
}


@pytest.mark.parametrize(
    ("membership", "files", "expected_gigabytes"),
    [
        ("", {}, 64),
        ("0::/", {"memory.max": "max"}, 64),
        ("0::/", {"memory.max": 8 * GIGABYTE, "memory.current": 7 * GIGABYTE}, 1),
        ("0::/", {"memory.max": 8 * GIGABYTE, "memory.current": 9 * GIGABYTE}, 0),
        (
            "0::/job/step",
            {
                "job/step/memory.max": "max",
                "job/memory.max": 8 * GIGABYTE,
                "job/memory.current": 7 * GIGABYTE,
                "job/memory.stat": V2_STATISTICS,
            },
            4,
        ),
        ("0::/job", {"other/memory.max": 5 * GIGABYTE}, 64),
        ("5:cpu:/\n4:memory:/job", V1_FILES, 3),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, 64),
    ],
)
def test_available_memory_counts_all_processes_of_each_control_group(
    membership, files, expected_gigabytes, tmp_path, monkeypatch
):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GIGABYTE))
    for name, content in {"cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    available_bytes = resources.get_available_memory(tmp_path, tmp_path / "cgroup")
    assert available_bytes == expected_gigabytes * GIGABYTE


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize(("limit", "usage"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_available_memory_is_within_ulimit(limit, usage):
    script = (
        "import psutil; from bttkm.resources import get_available_memory;"
        f"process = psutil.Process(); limit = process.memory_info().{usage} + 10**8;"
        f"process.rlimit(psutil.{limit}, (limit, limit)); print(get_available_memory())"
    )
    output = subprocess.check_output([sys.executable, "-c", script])
    assert float(output) == pytest.approx(1e8, rel=0.05)


def test_fit_beyond_available_memory_is_rejected_with_parameter_to_lower():
    resources.check_memory(1000, 10, 4, 8)
    with pytest.raises(InputError, match="GB is free. Lower R_max"):
        resources.check_memory(1e18, 10, 400, 8)
