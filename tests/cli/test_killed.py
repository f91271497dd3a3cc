"""A killed worker gives a one-line error, and a killed parent leaves no worker."""

import os
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
from joblib import parallel_config

from bttkm.cli import main

FIT_AND_WAIT = """
import numpy as np, bttkm
x = np.random.default_rng(0).normal(size=(100, 2))
bttkm.AutoBTTKMRegressor(R_max=2, M_max=4, max_iter=2, n_jobs=2).fit(x, x[:, 0] * x[:, 1])
print("fitted", flush=True)
input()
"""


def test_killed_worker_gives_one_line_error(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # An interaction makes the ensemble fit tensor trains, whose folds run in worker processes.
    width, depth = np.random.default_rng(0).normal(size=(2, 100))
    frame = pd.DataFrame({"width": width, "depth": depth, "price": width * depth})
    frame.to_csv("houses.csv", index=False)

    with parallel_config("loky", initializer=os._exit, initargs=(1,)):
        assert main(["fit", "houses.csv", "--target", "price", "-o", "m.npz", "--jobs", "2"]) == 1
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert last_line.startswith(
        "bttkm: error: A worker process was killed, most likely because memory"
    )


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_workers_exit_with_killed_parent():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", FIT_AND_WAIT], text=True, **pipes) as parent:
        assert parent.stdout.readline() == "fitted\n"
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert len(children) >= 2
    for _ in range(600):  # an idle worker would otherwise stay for five minutes
        if not (survivors := list(filter(is_alive, children))):
            break
        time.sleep(0.1)
    for child in survivors:
        child.kill()
    assert not survivors
