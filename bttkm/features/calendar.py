"""The cycles of a number, and those of a date, which is encoded as seconds since 1970."""

from typing import NamedTuple

import numpy as np

from bttkm.typing import Array

DAY = 86_400.0
PHASE_DECIMALS = 6

type CycleKey = str | float  # a name in `CYCLES`, or the period of a number


class Cycle(NamedTuple):
    """A ``period``, and the ``step`` to which a time is rounded down first, both in seconds."""

    period: float
    step: float

    def compute_phase(self, seconds: Array) -> Array:
        """Return the elapsed fraction of the period, in [0, 1), at each time."""
        rounded_seconds = np.floor(seconds / self.step) * self.step
        return rounded_seconds % self.period / self.period


CYCLES = {
    "time of day": Cycle(DAY, 1.0),
    "weekday": Cycle(7 * DAY, DAY),
    "season": Cycle(365.2425 * DAY, DAY),
}


def find_repeated_cycles(seconds: Array) -> list[str]:
    """Return the names of the `CYCLES` whose period is shorter than the span of ``seconds``.

    A longer cycle cannot be distinguished from the trend. NaN is ignored.
    """
    span = np.fmax.reduce(seconds) - np.fmin.reduce(seconds)
    return [name for name, cycle in CYCLES.items() if span > cycle.period]


def apply_cycle(x: Array, cycle: CycleKey | None) -> Array:
    """Return the phase of ``x`` in ``cycle``, or ``x`` if ``cycle`` is None."""
    if cycle is None:
        return x
    if isinstance(cycle, str):
        return CYCLES[cycle].compute_phase(x)
    return np.round(x % cycle / cycle, PHASE_DECIMALS) % 1.0


def get_period(cycle: CycleKey) -> float:
    """Return the period of ``cycle``, in the unit of its encoded input."""
    return CYCLES[cycle].period if isinstance(cycle, str) else cycle


def compute_waves(times: Array, frequencies: Array | float) -> Array:
    """Return the cosines, then the sines, of each of ``times`` at the angular ``frequencies``."""
    angles = np.outer(times, frequencies)
    return np.hstack([np.cos(angles), np.sin(angles)])
