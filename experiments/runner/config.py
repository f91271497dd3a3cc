"""Typed settings. The values live in ``conf/``; the types and allowed ranges live in dataclasses.

Each experiment declares its keys::

    @dataclass
    class Settings(CommonSettings):
        trials: int = require_minimum(1)
        dims: list[int] = require_minimum(1)  # checked item by item, and must not be empty
        noise: float = require_positive()
        image: str | None = declare_input_path()
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, cast

from hydra.utils import to_absolute_path
from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from bttkm.errors import InputError


@dataclass(frozen=True)
class _Constraint:
    """A predicate on a key's value, and its description for the error message."""

    is_valid: Callable[[Any], bool]
    description: str
    may_be_empty: bool

    def check_value(self, key: str, value: Any) -> None:
        """Raise an InputError unless ``value``, or each item of a list, is valid."""
        items = value if isinstance(value, list) else [value]
        if not items and not self.may_be_empty:
            raise InputError(f"{key} must not be empty")
        if not all(map(self.is_valid, items)):
            raise InputError(f"{key} must be {self.description}, not {value}")


def require_value(
    is_valid: Callable[[Any], bool], description: str, may_be_empty: bool = False
) -> Any:
    """Declare a key whose value, unless it is null, must satisfy ``is_valid``."""
    constraint = _Constraint(is_valid, description, may_be_empty)
    return field(default=MISSING, metadata={"constraint": constraint})


def allow_any_value() -> Any:
    """Declare a key that is checked against its type annotation alone."""
    return field(default=MISSING)


def declare_input_path() -> Any:
    """Declare a key that names files that the run reads, and so must never overwrite."""
    return field(default=MISSING, metadata={"is_input_path": True})


def require_minimum(minimum: float) -> Any:
    """Declare a key whose value is finite and at least ``minimum``."""
    return require_value(lambda value: minimum <= value < math.inf, f"at least {minimum}")


def require_positive() -> Any:
    """Declare a key whose value is finite and above zero."""
    return require_value(lambda value: 0 < value < math.inf, "a positive number")


def require_one_of(*choices: str, may_be_empty: bool = False) -> Any:
    """Declare a key whose value is among ``choices``."""
    description = "one of " + ", ".join(choices)
    return require_value(lambda value: value in choices, description, may_be_empty)


@dataclass
class CommonSettings:
    """The keys of ``conf/config.yaml``, which every experiment has."""

    experiment: str = allow_any_value()
    seed: int = require_value(lambda seed: 0 <= seed < 2**31, "between 0 and 2^31")
    n_jobs: int = require_value(bool, "a number of processes, or -1 for all cores")
    cache: str | None = allow_any_value()
    dask: str | None = allow_any_value()


@dataclass
class Results:
    """``table`` becomes ``results.csv``. ``files`` has further tables or bytes, by file name."""

    table: Any
    files: dict[str, Any] = field(default_factory=dict)


def validate_config[T: CommonSettings](config: DictConfig, schema: type[T]) -> T:
    """Convert ``config`` to ``schema``, or raise an InputError that names the bad key."""
    typed_config = OmegaConf.structured(schema)
    key = None
    try:
        for key, value in cast(dict, OmegaConf.to_container(config, resolve=True)).items():
            typed_config[key] = value
        key = None
        settings = cast(T, OmegaConf.to_object(typed_config))
    except OmegaConfBaseException as error:
        raise InputError(f"{key or error.full_key}: {str(error).splitlines()[0]}") from error
    for setting in fields(settings):
        value = getattr(settings, setting.name)
        if value is not None and "constraint" in setting.metadata:
            setting.metadata["constraint"].check_value(setting.name, value)
    return settings


def list_input_keys(schema: type[CommonSettings]) -> list[str]:
    """Return the keys of ``schema`` that were declared with `declare_input_path`."""
    return [setting.name for setting in fields(schema) if setting.metadata.get("is_input_path")]


def check_counts(estimator: Any, *keys: str) -> None:
    """Raise an InputError unless each attribute in ``keys`` is a positive integer or its default.

    This is for the keys under ``model``, which has no schema.
    """
    for key in keys:
        value = getattr(estimator, key)
        is_default = value is getattr(type(estimator), key)
        if not is_default and (type(value) is not int or value < 1):
            raise InputError(f"model.{key} must be an integer of at least 1, not {value}")


def resolve_user_path(text: object) -> Path:
    """Expand ``~`` in ``text``, and resolve it from the directory where the command was typed."""
    return Path(to_absolute_path(str(Path(str(text)).expanduser())))
