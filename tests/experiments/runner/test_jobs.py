import os

import numpy as np
import pandas as pd
import pytest
from command_line import TOY_OVERRIDES, run_command
from distributed import LocalCluster
from threadpoolctl import threadpool_info, threadpool_limits

from bttkm.experiments.runner import jobs
from bttkm.experiments.runner.config import CommonSettings

computed_powers = []
interrupted_powers = set()


def sum_powers(data, power):
    if power in interrupted_powers:
        raise KeyboardInterrupt
    computed_powers.append(power)
    return float(np.sum(data**power))


def make_settings(n_jobs=1, cache=None):
    return CommonSettings(experiment="test", seed=0, n_jobs=n_jobs, cache=cache, dask=None)


def run_sums(cache_directory, data=(1, 2), powers=(1, 2, 3), code_hash="original"):
    computed_powers.clear()
    arguments = [{"data": np.array(data), "power": power} for power in powers]
    settings = make_settings(cache=str(cache_directory))
    return jobs.run_jobs(sum_powers, arguments, settings, "sums", code_hash)


def test_interrupted_run_resumes(tmp_path):
    interrupted_powers.add(3)
    with pytest.raises(KeyboardInterrupt):
        run_sums(tmp_path)
    interrupted_powers.clear()
    assert run_sums(tmp_path) == [3, 5, 9]
    assert computed_powers == [3]


@pytest.mark.parametrize(
    ("change", "expected_sums", "expected_powers"),
    [
        ({"powers": (4, 2)}, [17, 5], [4]),
        ({"data": (1, 3)}, [4, 10, 28], [1, 2, 3]),
        ({"code_hash": "edited"}, [3, 5, 9], [1, 2, 3]),
    ],
)
def test_changed_settings_data_or_code_are_recomputed(
    change, expected_sums, expected_powers, tmp_path
):
    run_sums(tmp_path)
    assert run_sums(tmp_path, **change) == expected_sums
    assert computed_powers == expected_powers


def test_source_hash_follows_file_content(tmp_path):
    hashes = []
    for source in ("x = 1", "x = 2", "x = 1"):
        (tmp_path / "module.py").write_text(source)
        hashes.append(jobs.hash_source_files([tmp_path / "module.py"]))
    assert hashes[0] == hashes[2] != hashes[1]


@pytest.mark.parametrize(
    "corrupt", [lambda content: content[:9], lambda content: content.replace(b"G@\x08", b"G@\x09")]
)
def test_corrupt_cache_entry_is_recomputed(corrupt, tmp_path):
    run_sums(tmp_path, powers=[1])
    [path] = tmp_path.iterdir()
    path.write_bytes(corrupt(path.read_bytes()))
    assert run_sums(tmp_path, powers=[1]) == [3]
    assert computed_powers == [1]


def test_job_runs_on_one_thread():
    with threadpool_limits(2):
        [pools] = jobs.run_jobs(threadpool_info, [{}], make_settings(), "threads")
    assert {pool["num_threads"] for pool in pools} == {1}


def test_scores_are_equal_on_one_process_two_processes_and_dask(tmp_path):
    def compute_scores(*overrides):
        results = run_command(tmp_path, "dataset=yacht", *TOY_OVERRIDES, *overrides)
        return results.drop(columns="fit_seconds")

    expected = compute_scores()
    pd.testing.assert_frame_equal(compute_scores("n_jobs=2"), expected, check_exact=True)
    assert os.getpid() not in jobs.run_jobs(os.getpid, [{}, {}], make_settings(2), "workers")

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path / "dask",
    ) as cluster:
        dask_scores = compute_scores(f"dask={cluster.scheduler_address}")
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 2
    pd.testing.assert_frame_equal(dask_scores, expected, check_exact=True)
