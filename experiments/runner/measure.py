"""Measuring a call: its time and its peak memory."""

import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from time import perf_counter, process_time
from typing import Any, NamedTuple

import psutil

SAMPLING_INTERVAL = 0.02  # seconds between two readings of the resident memory


class FitTime(NamedTuple):
    """The wall-clock and CPU seconds of one fit."""

    wall_seconds: float
    cpu_seconds: float


def measure_fit(model: Any, X: Any, y: Any) -> FitTime:
    """Fit ``model`` to ``X`` and ``y``, and return the time that it took.

    A model that fits in another process reports the time measured there as ``fit_time_``.
    """
    wall_start = perf_counter()
    cpu_start = process_time()
    model.fit(X, y)
    fit_time = FitTime(perf_counter() - wall_start, process_time() - cpu_start)
    reported_time = getattr(model, "fit_time_", None)
    return reported_time if isinstance(reported_time, FitTime) else fit_time


def measure_seconds(
    call: Callable[[], Any], budget: float, clock: Callable[[], float] = perf_counter
) -> float:
    """Return the shortest time of ``call``, repeated for ``budget`` seconds or run once."""
    durations: list[float] = []
    while not durations or sum(durations) < budget:
        start = clock()
        call()
        durations.append(clock() - start)
    return min(durations)


def measure_cpu_seconds(call: Callable[[], Any], budget: float) -> float:
    """Return `measure_seconds` in CPU time, which other programs disturb less."""
    return measure_seconds(call, budget, process_time)


def measure_peak_megabytes(call: Callable[[], Any]) -> float:
    """Return the peak of the memory that ``call`` allocates, NumPy's arrays included."""
    tracemalloc.start()
    try:
        call()
        _, peak_bytes = tracemalloc.get_traced_memory()
        return peak_bytes / 1e6
    finally:
        tracemalloc.stop()


def measure_peak_resident_megabytes(call: Callable[[], Any]) -> float:
    """Return the peak resident memory of this process, sampled while ``call`` runs."""
    process = psutil.Process()
    has_finished = Event()

    def sample_peak_bytes() -> int:
        peak_bytes = process.memory_info().rss
        while not has_finished.wait(SAMPLING_INTERVAL):
            peak_bytes = max(peak_bytes, process.memory_info().rss)
        return peak_bytes

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(sample_peak_bytes)
        try:
            call()
        finally:
            has_finished.set()
    return future.result() / 1e6
