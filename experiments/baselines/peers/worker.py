"""The peer process: ``python worker.py ACTION PATH`` replaces PATH's arguments by the result."""

import pickle
import pkgutil
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def fit_model(
    class_path: str, parameters: dict[str, Any], columns: dict[Any, np.ndarray], y: np.ndarray
) -> dict[str, Any]:
    """Fit ``class_path(**parameters)``, and return its pickle and the time of ``fit`` alone."""
    model = pkgutil.resolve_name(class_path)(**parameters)
    X = pd.DataFrame(columns)
    wall_start = time.perf_counter()
    cpu_start = time.process_time()
    model.fit(X, y)
    cpu_seconds = time.process_time() - cpu_start
    wall_seconds = time.perf_counter() - wall_start
    return {
        "pickled_model": pickle.dumps(model),
        "wall_seconds": wall_seconds,
        "cpu_seconds": cpu_seconds,
    }


def call_method(
    pickled_model: bytes, name: str, columns: dict[Any, np.ndarray], options: dict[str, Any]
) -> np.ndarray:
    """Return the result of the pickled model's method ``name`` on the table of ``columns``."""
    model = pickle.loads(pickled_model)
    return np.asarray(getattr(model, name)(pd.DataFrame(columns), **options))


if __name__ == "__main__":
    action = globals()[sys.argv[1]]
    path = Path(sys.argv[2])
    path.write_bytes(pickle.dumps(action(**pickle.loads(path.read_bytes())), protocol=5))
