"""Bayesian ALS beside ALS: on random tensor trains, and on an image."""

import io
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from scipy.stats import norm
from sklearn.base import clone
from sklearn.datasets import load_sample_image

from bttkm.als.estimator import BayesianALS
from bttkm.als.inputs import validate_ranks
from bttkm.als.train_algebra import contract, get_core_shapes, select_ranks_by_tolerance
from bttkm.errors import InputError
from bttkm.typing import Array

from ..reporting import als_report
from ..reporting.als_report import ALS, AVERAGED_ALS, BAYESIAN_ALS
from ..runner.config import (
    CommonSettings,
    Results,
    allow_any_value,
    declare_input_path,
    require_minimum,
    require_positive,
    require_value,
    resolve_user_path,
)
from ..runner.jobs import run_jobs

SCORE_COLUMNS = ["error", "coverage95", "fit_seconds"]
IMAGE_SIZES = [2**power for power in range(2, 11)]
IMAGES_FILE = "pictures.npz"
MAX_ENTRY_COUNT = 10**7

type ResultRow = dict[str, Any]


def _require_decibels() -> Any:
    """Declare a key whose value is a signal-to-noise ratio."""
    return require_value(lambda snr: -100 <= snr <= 100, "between -100 and 100 dB")


@dataclass
class Settings(CommonSettings):
    orthogonalize: bool = allow_any_value()
    trials: int = require_minimum(1)
    shape: list[int] = require_minimum(1)
    rank: int = require_minimum(1)
    max_iter: int = require_minimum(1)
    prior_std: float = require_positive()
    prior_error: float = require_minimum(0)
    snr: float = _require_decibels()
    samples: list[int] = require_minimum(1)
    snrs: list[float] = _require_decibels()
    snr_samples: int = require_minimum(1)
    image: str | None = declare_input_path()
    image_size: int = require_value(
        lambda size: size in IMAGE_SIZES, "a power of two from 4 to 1024"
    )
    image_rank_tol: float = require_value(
        lambda tolerance: 0 <= tolerance < 1, "at least 0 and under 1"
    )
    image_samples: int = require_minimum(1)
    image_max_iter: int = require_minimum(1)
    image_prior_std: float = require_positive()


class Scenario(NamedTuple):
    """A stream of samples at ``snr`` dB, scored after each of ``sample_counts``."""

    study: str
    snr: float
    sample_counts: list[int]


class Estimate(NamedTuple):
    """One method's result ``row``, its ``mean`` and ``std`` tensors, and the latest sample."""

    row: ResultRow
    mean: Array
    std: Array | None
    latest_sample: Array


def run_experiment(settings: Settings) -> Results:
    """Return one row per study, trial, method and sample count, and the images as a file."""
    check_tensor_shape(settings.shape)
    base_model = BayesianALS(orthogonalize=settings.orthogonalize, tol=0)
    image_job = {
        "function": recover_image,
        "image": read_image(settings.image, settings.image_size),
        "model": clone(base_model).set_params(
            max_iter=settings.image_max_iter, prior_covariance=settings.image_prior_std**2
        ),
        "rank_tol": settings.image_rank_tol,
        "scenario": Scenario("image", settings.snr, [1, settings.image_samples]),
        "seed": settings.seed,
    }
    trial_job = {
        "function": recover_tensor_train,
        "shape": tuple(settings.shape),
        "model": clone(base_model).set_params(
            ranks=settings.rank, max_iter=settings.max_iter, prior_covariance=settings.prior_std**2
        ),
        "prior_error": settings.prior_error,
        "scenarios": [
            Scenario("samples", settings.snr, settings.samples),
            *(Scenario("snr", snr, [settings.snr_samples]) for snr in settings.snrs),
        ],
    }
    trial_jobs = [trial_job | {"seed": settings.seed + trial} for trial in range(settings.trials)]
    image_result, *trials = run_jobs(_call_function, [image_job, *trial_jobs], settings, "trials")
    image_rows, images = image_result
    rows = [
        {"trial": trial, **row} for trial, trial_rows in enumerate(trials) for row in trial_rows
    ]
    rows += [{"trial": 0, **row} for row in image_rows]
    return Results(pd.DataFrame(rows), {IMAGES_FILE: pack_images(images)})


def write_report(results: pd.DataFrame, settings: Settings, output_directory: Path) -> str:
    """Write the two figures and the table to ``output_directory``, and return the table's text."""
    als_report.plot_errors(results, output_directory / "errors")
    with np.load(output_directory / IMAGES_FILE) as images:
        als_report.plot_images(images, settings.image_samples, output_directory / "image")
    return als_report.write_error_table(results, output_directory / "errors")


def recover_tensor_train(
    shape: tuple[int, ...],
    model: BayesianALS,
    prior_error: float,
    scenarios: list[Scenario],
    seed: int,
) -> list[ResultRow]:
    """Draw a tensor train with N(0, 1) cores, and score each method on it in every scenario.

    The prior mean is each true core plus noise of standard deviation ``prior_error``, rescaled to
    the true core's norm.
    """
    rng = np.random.default_rng(seed)
    core_shapes = get_core_shapes(shape, validate_ranks(model.ranks, shape))
    cores = [rng.normal(size=core_shape) for core_shape in core_shapes]
    prior_mean = []
    for core in cores:
        perturbed = core + prior_error * rng.normal(size=core.shape)
        prior_mean.append(perturbed * np.linalg.norm(core) / np.linalg.norm(perturbed))
    model = clone(model).set_params(prior_mean=prior_mean)
    return [
        estimate.row
        for scenario in scenarios
        for estimate in _compare_methods(contract(cores), model, scenario, rng)
    ]


def recover_image(
    image: Array, model: BayesianALS, rank_tol: float, scenario: Scenario, seed: int
) -> tuple[list[ResultRow], dict[str, Array]]:
    """Score each method on ``image``, reshaped to axes of size 4; also return the images."""
    tensor = image.reshape((4,) * (len(image).bit_length() - 1))
    model = clone(model).set_params(ranks=select_ranks_by_tolerance(tensor, rank_tol))
    try:
        estimates = list(_compare_methods(tensor, model, scenario, np.random.default_rng(seed)))
    except InputError as error:
        raise InputError(f"image: {error} (raise image_rank_tol, or lower image_size)") from error
    images = {"clean": image}
    for estimate in estimates:
        sample_count = estimate.row["samples"]
        images[f"noisy {sample_count}"] = estimate.latest_sample
        images[f"{estimate.row['method']} {sample_count}"] = estimate.mean
        if estimate.std is not None:
            images[f"std {sample_count}"] = estimate.std
    rows = [estimate.row for estimate in estimates]
    return rows, {name: array.reshape(image.shape) for name, array in images.items()}


def check_tensor_shape(shape: list[int]) -> None:
    """Raise `InputError` unless a synthetic tensor of this ``shape`` can be generated."""
    if len(shape) < 2 or np.prod(shape, dtype=float) > MAX_ENTRY_COUNT:
        raise InputError(
            f"shape needs two or more axes and at most {MAX_ENTRY_COUNT:,} entries, not {shape}"
        )


def read_image(path: str | None, size: int) -> Array:
    """Return the central square of an image file in greyscale, (size, size), with maximum 255.

    A ``path`` of None is scikit-learn's china.jpg. Transparent pixels are white.
    """
    image: Image.Image
    if path is None:
        image = Image.fromarray(load_sample_image("china.jpg"))
    else:
        try:
            with Image.open(resolve_user_path(path)) as file:
                image = ImageOps.exif_transpose(file)
        except Image.DecompressionBombError as error:
            raise InputError(f"image: {error}") from error
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(background, image.convert("RGBA"))
    pixels = np.asarray(ImageOps.fit(image.convert("F"), (size, size)), dtype=float)
    if not 0 < pixels.max() < np.inf:
        raise InputError(f"image: {path} is all black, or has pixels that are not finite")
    return pixels * (255 / pixels.max())


def pack_images(images: dict[str, Array]) -> bytes:
    """Return the content of a compressed ``.npz`` file that holds ``images`` as float32."""
    buffer = io.BytesIO()
    arrays = {name: image.astype(np.float32) for name, image in images.items()}
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def _call_function(function: Callable[..., Any], **arguments: Any) -> Any:
    """Return ``function(**arguments)``, so that one pool runs both the image and the trials."""
    return function(**arguments)


def _compare_methods(
    tensor: Array, model: BayesianALS, scenario: Scenario, rng: np.random.Generator
) -> Iterator[Estimate]:
    """Give each method the same noisy samples of ``tensor``, and yield its estimates.

    ALS keeps only its starting point between samples, so it fits the latest one. ALS on the average
    of the samples is the stronger baseline. Only Bayesian ALS is timed, over all samples so far.
    """
    noise_variance = np.square(tensor).mean() / 10 ** (scenario.snr / 10)
    model = clone(model).set_params(noise_variance=noise_variance)
    latest_als = clone(model).set_params(prior_covariance=np.inf)
    averaged_als = clone(latest_als)
    sample_sum = np.zeros_like(tensor)
    fit_seconds = 0.0
    for sample_count in range(1, max(scenario.sample_counts) + 1):
        sample = tensor + np.sqrt(noise_variance) * rng.normal(size=tensor.shape)
        sample_sum += sample
        start_time = time.thread_time()
        model.partial_fit(sample)
        fit_seconds += time.thread_time() - start_time
        latest_als.set_params(prior_mean=latest_als.fit(sample).cores_)
        if sample_count not in scenario.sample_counts:
            continue
        predictions = {
            BAYESIAN_ALS: model.predict(return_std=True),
            ALS: (latest_als.predict(), None),
            AVERAGED_ALS: (averaged_als.fit(sample_sum / sample_count).predict(), None),
        }
        for method, (mean, std) in predictions.items():
            row = {
                "study": scenario.study,
                "method": method,
                "samples": sample_count,
                "snr": scenario.snr,
                "error": np.linalg.norm(mean - tensor) / np.linalg.norm(tensor),
            }
            if std is not None:
                row["coverage95"] = compute_coverage(mean - tensor, std)
                row["fit_seconds"] = fit_seconds
            yield Estimate(row, mean, std, sample)


def compute_coverage(errors: Array, std: Array) -> float:
    """Return the fraction of ``errors`` inside the Gaussian 95 % intervals of this ``std``."""
    return float(np.mean(np.abs(errors) <= norm.ppf(0.975) * std))
