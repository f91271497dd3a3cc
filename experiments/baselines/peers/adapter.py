"""A model that is fitted, timed and evaluated in the peer environment."""

import json
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd

from bttkm.errors import InputError

from ...runner.measure import FitTime

PYTHON_VARIABLE = "BTTKM_PEER_PYTHON"
_WORKER_PATH = Path(__file__).with_name("worker.py")
_LIST_VERSIONS = (
    "import importlib.metadata, json;"
    "print(json.dumps(sorted(f'{d.name} {d.version}' for d in importlib.metadata.distributions())))"
)


@dataclass(frozen=True)
class PeerEnvironment:
    """An interpreter, and its packages' versions, which thereby enter a fit's cache key."""

    python: Path
    package_versions: tuple[str, ...]

    def run_worker(self, action: str, **arguments: Any) -> Any:
        """Return the result of the function ``action`` of `worker`, called in a new process."""
        with TemporaryDirectory() as directory:
            path = Path(directory, "message.pkl")
            path.write_bytes(pickle.dumps(arguments, protocol=5))
            _run_python(self.python, str(_WORKER_PATH), action, str(path))
            return pickle.loads(path.read_bytes())


def find_peer_environment() -> PeerEnvironment:
    """Return the environment of ``BTTKM_PEER_PYTHON``, or else that of ``make peers``."""
    default_python = Path(sys.prefix, "peers", "bin", "python")
    python = Path(os.environ.get(PYTHON_VARIABLE) or default_python).expanduser().absolute()
    if not python.is_file():
        raise InputError(
            f"CatBoost and NGBoost run in a Python 3.14 environment, and {python} does not exist. "
            f"Run `make peers`, or set {PYTHON_VARIABLE} to a Python that has them and pandas."
        )
    return _inspect_environment(python)


@cache
def _inspect_environment(python: Path) -> PeerEnvironment:
    return PeerEnvironment(python, tuple(json.loads(_run_python(python, "-c", _LIST_VERSIONS))))


def _run_python(python: Path, *arguments: str) -> str:
    """Return the output of ``python``, run with its thread pools limited to one thread."""
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    process = subprocess.run(
        [python, *arguments], env=os.environ | limits, capture_output=True, errors="replace"
    )
    if process.returncode != 0:
        last_line = process.stderr.strip().rpartition("\n")[2]
        raise ChildProcessError(f"{python} exited with status {process.returncode}. {last_line}")
    return process.stdout


@dataclass
class PeerModel:
    """The estimator ``class_path(**parameters)``, which lives in ``environment``.

    After `fit`, ``pickled_model_`` is its state and ``fit_time_`` was measured in the peer process,
    without start-up and data transfer.
    """

    environment: PeerEnvironment
    class_path: str
    parameters: dict[str, Any]

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        """Fit the estimator to the inputs ``X`` and the targets ``y``."""
        response = self.environment.run_worker(
            "fit_model",
            class_path=self.class_path,
            parameters=self.parameters,
            columns=_to_columns(X),
            y=np.asarray(y),
        )
        self.pickled_model_ = response["pickled_model"]
        self.fit_time_ = FitTime(response["wall_seconds"], response["cpu_seconds"])
        return self

    def call_method(self, name: str, X: pd.DataFrame, **options: Any) -> np.ndarray:
        """Return the result of the fitted estimator's method ``name`` on the inputs ``X``."""
        return self.environment.run_worker(
            "call_method",
            pickled_model=self.pickled_model_,
            name=name,
            columns=_to_columns(X),
            options=options,
        )


def _to_columns(X: pd.DataFrame) -> dict[Any, np.ndarray]:
    """Return plain arrays, since the peer's pandas may be unable to unpickle this one's frames."""
    return {name: X[name].to_numpy() for name in X}
