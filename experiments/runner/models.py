"""From the keys under ``model`` to an unfitted estimator, and from a fitted one to its record."""

import inspect
import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate
from omegaconf import OmegaConf

from bttkm.errors import InputError, Option

from .composition import compose_config, list_group_options
from .config import allow_any_value, require_minimum, require_positive
from .messages import COLLAPSE_CAUSE

TASKS = ("regression", "classification")


@dataclass
class Hyperparameters:
    """The top-level keys that go to the estimator. Null leaves one to the model."""

    R_max: int | None = require_minimum(1)
    M_max: int | None = require_minimum(1)
    a0: float | None = require_positive()
    b0: float | None = require_positive()
    c0: float | None = require_positive()
    d0: float | None = require_positive()
    g0: float | None = require_positive()
    h0: float | None = require_positive()
    max_iter: int | None = require_minimum(1)
    tol: float | None = require_minimum(0)
    prune: bool | None = allow_any_value()

    def get_hyperparameters(self) -> dict[str, Any]:
        """Return the hyperparameters that are not null, by name."""
        values = {key.name: getattr(self, key.name) for key in fields(Hyperparameters)}
        return {key: value for key, value in values.items() if value is not None}


class ModelFile(NamedTuple):
    """A serialised model, and the file suffix of its format."""

    suffix: str
    content: bytes


def select_task_settings(model_config: Mapping[str, Any], task: str) -> dict[str, Any]:
    """Return the estimator's keys. A value that is given by task is ``task``'s, or is omitted."""
    settings = {}
    for key, value in model_config.items():
        if key in ("name", "one_hot"):
            continue
        is_by_task = isinstance(value, Mapping) and value and set(value) <= set(TASKS)
        if not is_by_task:
            settings[key] = value
        elif task in value:
            settings[key] = value[task]
    return settings


def can_fit_task(model_config: Mapping[str, Any], task: str) -> bool:
    """Return whether ``model_config`` has a ``_target_`` for ``task``."""
    if "_target_" not in model_config:
        raise InputError(f"model={model_config['name']} needs a _target_")
    return "_target_" in select_task_settings(model_config, task)


def make_estimator(
    model_config: Mapping[str, Any], hyperparameters: Mapping[str, Any], task: str
) -> Any:
    """Call ``model._target_`` with the other keys, and with the ``hyperparameters`` that it takes.

    The estimator gets ``n_jobs=1``, since the cores go to the splits.
    """
    label = f"model={model_config['name']}"
    if not can_fit_task(model_config, task):
        raise InputError(f"{label} does not do {task}")
    settings = select_task_settings(model_config, task)
    with _convert_build_errors(label):
        factory = get_object(settings.pop("_target_"))
        parameters = inspect.signature(factory).parameters
    has_kwargs = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    shared_arguments = {**hyperparameters, "n_jobs": 1}
    arguments = {key: value for key, value in shared_arguments.items() if key in parameters}
    for key, value in settings.items():
        if key not in parameters and not has_kwargs:
            raise InputError(f"model.{key} is not a setting of {label} for {task}")
        if key in hyperparameters:
            raise InputError(f"{key} and model.{key} are both set. Keep the top-level {key}.")
        with _convert_build_errors(f"model.{key}"):
            value = _resolve_basis(value) if key == "basis" else value
            arguments[key] = instantiate({key: value}, _convert_="all")[key]
    with _convert_build_errors(label):
        estimator = factory(**arguments)
    can_predict = any(hasattr(estimator, f"predict{suffix}") for suffix in ("", "_dist", "_proba"))
    if not (can_predict and hasattr(estimator, "fit")):
        raise InputError(f"{label}: its _target_ must give an object with fit and predict")
    return estimator


def _resolve_basis(basis: Any) -> Any:
    """Return the contents of ``basis/NAME.yaml`` if a config directory has it, else ``basis``."""
    if isinstance(basis, str) and basis in list_group_options("basis"):
        return OmegaConf.to_container(compose_config(f"+basis={basis}").basis, resolve=True)
    return basis


@contextmanager
def _convert_build_errors(label: str) -> Iterator[None]:
    """Turn an error in importing or calling a ``_target_`` into an InputError of one line."""
    try:
        yield
    except (ImportError, InstantiationException, TypeError, ValueError) as error:
        root_cause: BaseException = error
        while root_cause.__cause__:
            root_cause = root_cause.__cause__
        message = str(error).splitlines()[0].split(", set env")[0].rstrip(":")
        if root_cause is not error:
            message += f" ({root_cause})"
        if isinstance(root_cause, ModuleNotFoundError):
            if root_cause.name == "lightgbm":
                raise InputError(f"{label} needs an extra: pip install '.[compare]'") from error
            message += ". Is its directory on PYTHONPATH?"
        raise InputError(f"{label}: {message}") from error


def has_parameter(estimator: Any, name: str) -> bool:
    """Return whether the constructor of ``estimator`` takes ``name``."""
    return name in inspect.signature(type(estimator)).parameters


def format_model_option(option: Option) -> str:
    """Return an estimator's parameter as the command line spells it."""
    key = option.name if hasattr(Hyperparameters, option.name) else f"model.{option.name}"
    return key if option.value is None else f"{key}={option.value}"


def read_estimator_sources(estimator: Any) -> list[bytes]:
    """Read the files that define ``estimator`` and its parameters, which may be the user's."""
    sources = []
    for component in (estimator, *vars(estimator).values()):
        component = getattr(component, "func", component)  # of a functools.partial
        with suppress(TypeError, OSError):  # a built-in type has no file
            definition = component if inspect.isroutine(component) else type(component)
            sources.append(Path(inspect.getfile(definition)).read_bytes())
    return sources


def copy_with_seed(estimator: Any, seed: int) -> Any:
    """Return a copy of ``estimator`` in which every ``random_state`` that is None is ``seed``."""
    model = deepcopy(estimator)
    if hasattr(model, "get_params"):
        unset_keys = [key for key, value in model.get_params().items() if value is None]
        model.set_params(**{key: seed for key in unset_keys if key.endswith("random_state")})
    elif getattr(model, "random_state", seed) is None:
        model.random_state = seed
    return model


def describe_collapse(model: Any) -> str | None:
    """Return the failure message of a fitted ``model`` that has collapsed, and otherwise None."""
    if not getattr(model, "collapsed_", False):  # other libraries' models have no such attribute
        return None
    return (
        f"{COLLAPSE_CAUSE}: the priors shrank every weight to zero, so the model predicts a "
        "constant. Lower c0 or g0, or raise a0."
    )


def serialize_model(model: Any) -> ModelFile:
    """Return the package's model file if ``model`` has ``save``, and otherwise a pickle."""
    if not hasattr(model, "save"):
        return ModelFile(".pkl", pickle.dumps(model))
    with TemporaryDirectory() as directory:
        path = Path(directory, "model.npz")
        model.save(path)
        return ModelFile(path.suffix, path.read_bytes())
