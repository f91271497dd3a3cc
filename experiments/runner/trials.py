"""Fits on prepared training and test rows, for the studies of time, exposure and constraints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bttkm import scores
from bttkm.errors import InputError
from bttkm.text import format_list

from .config import CommonSettings, require_minimum, require_one_of, require_value
from .jobs import run_jobs

ROLE_SEED_OFFSETS = {"tuning": 0, "validation": 1000}
COVERAGE_LEVELS = (0.025, 0.975)


@dataclass
class TrialSettings(CommonSettings):
    """The keys that these studies share."""

    roles: list[str] = require_one_of(*ROLE_SEED_OFFSETS)
    datasets: list[str] | None = require_value(bool, "names of tables")
    repeats: int = require_minimum(1)

    def select_names(self, names: Sequence[str]) -> list[str]:
        """Return those of ``names`` that are among ``datasets``, which may name no other."""
        for name in self.datasets or []:
            if name not in names:
                raise InputError(f"datasets must be among {format_list(names)}; not {name}")
        return list(self.datasets or names)

    def list_seeds(self, role: str) -> range:
        """Return one seed for each repeat. The two roles have none in common."""
        first_seed = self.seed + ROLE_SEED_OFFSETS[role]
        return range(first_seed, first_seed + self.repeats)


class Trial(NamedTuple):
    """The ``labels`` of one row of results, and the ``arguments`` that compute its scores."""

    labels: dict[str, Any]
    arguments: dict[str, Any]


def run_trials(
    score: Callable[..., dict[str, Any]], trials: Sequence[Trial], settings: CommonSettings
) -> pd.DataFrame:
    """Return a row for each trial, with its labels and the result of ``score``."""
    results = run_jobs(score, [trial.arguments for trial in trials], settings, settings.experiment)
    return pd.DataFrame(
        [trial.labels | result for trial, result in zip(trials, results, strict=True)]
    )


def compute_coverage(distribution: Any, y: np.ndarray) -> float:
    """Return the coverage of central 95 % intervals. A point mass at a limit counts in part."""
    cdf_values = distribution.cdf(y - 1e-7 * y.std()), distribution.cdf(y)
    lower, upper = (scores.compute_fraction_below(level, *cdf_values) for level in COVERAGE_LEVELS)
    return upper - lower
