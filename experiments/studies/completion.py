"""Tensor completion by Bayesian ALS, beside tensorly's masked CP and Tucker decompositions."""

import sys
import time
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import pandas as pd
lazy from tensorly import cp_to_tensor, tucker_to_tensor
lazy from tensorly.decomposition import parafac, tucker

from bttkm.als.estimator import BayesianALS
from bttkm.als.inputs import validate_ranks, validate_tensor
from bttkm.als.train_algebra import contract, get_core_shapes
from bttkm.errors import InputError
from bttkm.scores import compute_rmse
from bttkm.typing import Array

from ..reporting import completion_report
from ..runner.config import (
    CommonSettings,
    Results,
    allow_any_value,
    declare_input_path,
    require_minimum,
    require_one_of,
    require_value,
)
from ..runner.datasets import expand_path_pattern
from ..runner.jobs import run_jobs
from .bayesian_als import check_tensor_shape, compute_coverage, pack_images, read_image

SCORE_COLUMNS = ["rmse", "coverage95", "cpu_seconds"]
SLICES_FILE = "slices.npz"
VALIDATION_FRACTION = 0.1


@dataclass
class Settings(CommonSettings):
    methods: list[str] = require_one_of(*completion_report.METHOD_LABELS)
    hidden_fraction: float = require_value(lambda value: 0 < value < 1, "between 0 and 1")
    mask_seed: int = require_value(lambda seed: 0 <= seed < 2**31, "between 0 and 2^31")
    tensors: Any = declare_input_path()
    key: str | None = allow_any_value()
    baseline_ranks: list[int] = require_minimum(1)
    baseline_max_iter: int = require_minimum(1)
    shape: list[int] = require_minimum(1)
    rank: int = require_minimum(1)
    snr: float = require_value(lambda snr: -100 <= snr <= 100, "between -100 and 100 dB")
    image: str | None = declare_input_path()
    image_size: int = require_value(lambda size: 4 <= size <= 2048, "between 4 and 2048")


class Completion(NamedTuple):
    """A method's estimate of every entry, its ranks as text, and its predictive ``std`` if any."""

    mean: Array
    ranks: str
    std: Array | None = None


def run_experiment(settings: Settings) -> Results:
    """Return one row of scores per tensor and method, and one slice of each tensor as a file."""
    methods = _select_available_methods(settings.methods)
    tensors = _read_tensors(settings) if settings.tensors else _make_default_tensors(settings)
    jobs = []
    rows = []
    slices = {}
    for index, (name, tensor) in enumerate(tensors.items()):
        observed = hide_entries(tensor, settings.hidden_fraction, settings.mask_seed)
        if np.isnan(observed).sum() in (np.isnan(tensor).sum(), tensor.size):
            raise InputError(f"hidden_fraction hides none or all of the entries of {name}")
        slices[f"{index} original"] = _get_display_slice(tensor)
        slices[f"{index} observed"] = _get_display_slice(observed)
        for method in methods:
            rows.append({"dataset": name, "tensor_index": index, "model": method})
            jobs.append(
                {
                    "method": method,
                    "tensor": tensor,
                    "observed": observed,
                    "baseline_ranks": sorted(settings.baseline_ranks),
                    "baseline_max_iter": settings.baseline_max_iter,
                    "seed": settings.seed,
                }
            )
    outcomes = run_jobs(score_method, jobs, settings, "fits")
    for row, (scores, method_slices) in zip(rows, outcomes, strict=True):
        row.update(scores)
        slices |= {f"{row['tensor_index']} {name}": array for name, array in method_slices.items()}
    return Results(pd.DataFrame(rows), {SLICES_FILE: pack_images(slices)})


def write_report(results: pd.DataFrame, settings: Settings, output_directory: Path) -> str:
    """Write the figure and the table to ``output_directory``, and return the table's text."""
    stem = output_directory / "completion"
    with np.load(output_directory / SLICES_FILE) as slices:
        completion_report.plot_slices(results, slices, stem)
    return completion_report.write_score_table(results, settings.hidden_fraction, stem)


def hide_entries(tensor: Array, fraction: float, seed: int) -> Array:
    """Return ``tensor`` with each entry replaced by NaN with probability ``fraction``."""
    is_kept = np.random.RandomState(seed).random_sample(tensor.shape) > fraction
    return np.where(is_kept, tensor, np.nan)


def score_method(
    method: str,
    tensor: Array,
    observed: Array,
    baseline_ranks: list[int],
    baseline_max_iter: int,
    seed: int,
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Complete ``observed``; return the scores on the hidden entries, and slices to display."""
    start_time = time.thread_time()
    if method == "bayesian_als":
        model = BayesianALS(random_state=seed).fit(observed)
        mean, std = model.predict(return_std=True, include_noise=True)
        completion = Completion(mean, ", ".join(map(str, model.ranks_[1:-1])), std)
    else:
        rank = _select_baseline_rank(method, observed, baseline_ranks, baseline_max_iter, seed)
        completion = _fit_baseline(method, observed, rank, baseline_max_iter, seed)
    is_hidden = np.isnan(observed) & ~np.isnan(tensor)
    scores = {
        "shape": " × ".join(map(str, tensor.shape)),
        "ranks": completion.ranks,
        "rmse": compute_rmse(tensor[is_hidden], completion.mean[is_hidden]),
        "coverage95": np.nan,
        "cpu_seconds": time.thread_time() - start_time,
    }
    slices = {method: _get_display_slice(np.where(np.isnan(observed), completion.mean, observed))}
    if completion.std is not None:
        errors = (completion.mean - tensor)[is_hidden]
        scores["coverage95"] = compute_coverage(errors, completion.std[is_hidden])
        slices["std"] = _get_display_slice(completion.std)
    return scores, slices


def _select_baseline_rank(
    method: str, observed: Array, ranks: list[int], max_iter: int, seed: int
) -> int:
    """Raise the rank along ``ranks`` while the error on held-out observed entries falls."""
    is_held_out = np.random.default_rng(seed).random(observed.shape) < VALIDATION_FRACTION
    is_held_out &= ~np.isnan(observed)
    training = np.where(is_held_out, np.nan, observed)
    best_rank = ranks[0]
    min_error = np.inf
    for rank in ranks:
        try:
            mean = _fit_baseline(method, training, rank, max_iter, seed).mean
        except np.linalg.LinAlgError:  # the rank exceeds what the tensor determines
            break
        error = np.square(mean - observed)[is_held_out].sum()
        if not error < min_error:
            break
        best_rank = rank
        min_error = error
    return best_rank


def _fit_baseline(method: str, observed: Array, rank: int, max_iter: int, seed: int) -> Completion:
    """Fit tensorly's masked ``method``, with the missing entries initialized to the mean."""
    is_observed = ~np.isnan(observed)
    filled = np.where(is_observed, observed, np.nanmean(observed))
    options = {"mask": is_observed.astype(float), "n_iter_max": max_iter, "random_state": seed}
    if method == "cp":
        init = "svd" if rank <= min(observed.shape) else "random"
        return Completion(cp_to_tensor(parafac(filled, rank, init=init, **options)), str(rank))
    ranks = [min(rank, size, observed.size // size) for size in observed.shape]
    decomposition = tucker(filled, ranks, tol=1e-8, **options)
    return Completion(tucker_to_tensor(decomposition), ", ".join(map(str, ranks)))


def _select_available_methods(methods: list[str]) -> list[str]:
    """Return the distinct ``methods``, without tensorly's if it is not installed."""
    if methods == ["bayesian_als"] or find_spec("tensorly"):
        return list(dict.fromkeys(methods))
    message = "cp and tucker need tensorly: pip install 'bttkm[compare]'"
    if "bayesian_als" not in methods:
        raise InputError(message)
    print(f"Skipping the baselines. {message}", file=sys.stderr)
    return ["bayesian_als"]


def _make_default_tensors(settings: Settings) -> dict[str, Array]:
    """Return a noisy random tensor train whose signal has an RMS of 1, and the image."""
    check_tensor_shape(settings.shape)
    shape = tuple(settings.shape)
    rng = np.random.default_rng(settings.seed)
    core_shapes = get_core_shapes(shape, validate_ranks(settings.rank, shape))
    signal = contract([rng.normal(size=core_shape) for core_shape in core_shapes])
    signal /= np.sqrt(np.square(signal).mean())
    noise = 10 ** (-settings.snr / 20) * rng.normal(size=shape)
    return {
        "Random train": signal + noise,
        "Image": read_image(settings.image, settings.image_size),
    }


def _read_tensors(settings: Settings) -> dict[str, Array]:
    """Read each file of ``settings.tensors``, named by its stem, or its path if stems repeat."""
    patterns = settings.tensors if isinstance(settings.tensors, list) else [settings.tensors]
    paths = []
    for pattern in patterns:
        matches = expand_path_pattern(pattern)
        if not matches:
            raise InputError(f"tensors: no file matches {pattern}")
        paths += matches
    has_unique_stems = len({path.stem for path in paths}) == len(set(paths))
    return {
        path.stem if has_unique_stems else str(path): _read_tensor(path, settings.key)
        for path in paths
    }


def _read_tensor(path: Path, key: str | None) -> Array:
    """Return the array ``key`` of the ``.npz`` file at ``path``, or its only array."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if key is None and len(archive.files) == 1:
                key = archive.files[0]
            if key not in archive.files:
                raise InputError(f"set key to one of {archive.files}")
            return validate_tensor(archive[key])
    except BadZipFile as error:
        raise InputError(f"tensors: {path} is not a valid .npz file") from error
    except ValueError as error:
        raise InputError(f"tensors: {path}: {error}") from error


def _get_display_slice(tensor: Array) -> Array:
    """Return the matrix along the two longest axes of ``tensor``, in the middle of the others."""
    longest_axes = np.argsort(tensor.shape, kind="stable")[-2:]
    return tensor[
        tuple(
            slice(None) if axis in longest_axes else size // 2
            for axis, size in enumerate(tensor.shape)
        )
    ]
