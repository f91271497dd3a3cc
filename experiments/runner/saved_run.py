"""Rerunning a finished run from its ``config.yaml``, with ``--config-path``.

That file holds resolved settings, without the config groups and Hydra's own settings. So it is
not used as the primary config: its values are stored on top of the package's primary config.
"""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import yaml
from hydra.core.config_store import ConfigStore
from hydra.errors import MissingConfigException
from omegaconf import OmegaConf

from bttkm.errors import InputError

from .composition import compose_choices
from .config import resolve_user_path

CONFIG_FILE = "config.yaml"
_STORED_NAME = "saved_run"
_PAIR_GROUPS = ("dataset", "model")

type Settings = dict[str, Any]


def read_saved_settings(path: Path) -> Settings | None:
    """Return the settings that a run saved in ``path``, or None if it is absent or no such file."""
    if not path.is_file():
        return None
    try:
        settings = OmegaConf.to_container(OmegaConf.load(path))
    except (yaml.YAMLError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid YAML: {str(error).splitlines()[0]}") from error
    if not isinstance(settings, dict) or "experiment" not in settings:
        return None
    if "defaults" in settings or "hydra" in settings:
        return None
    settings.pop("version", None)
    return cast(Settings, settings)


def load_saved_run(arguments: list[str]) -> list[str]:
    """If ``--config-path`` names a saved run, store its config and return arguments that select it.

    Any other ``arguments`` are returned unchanged.
    """
    parser = argparse.ArgumentParser("bttkm-run", add_help=False)
    parser.add_argument("--config-path", "-cp", type=resolve_user_path)
    parser.add_argument("--config-dir", "-cd", type=resolve_user_path)
    parser.add_argument("--config-name", "-cn", default="config")
    parser.add_argument("--cfg", "-c")  # so that -c is not taken for an abbreviation
    flags, other_arguments = parser.parse_known_args(arguments)
    file_name = flags.config_name.removesuffix(".yaml") + ".yaml"
    if flags.config_path is None:
        if flags.config_dir is not None:
            _reject_saved_run(flags.config_dir / file_name)
        return arguments
    # Hydra's copy in .hydra is not resolved, so the run's own file is read instead.
    is_hydra_copy = flags.config_path.name == ".hydra"
    run_directory = flags.config_path.parent if is_hydra_copy else flags.config_path
    saved_settings = read_saved_settings(run_directory / file_name)
    if saved_settings is None:
        return arguments

    choices = {}
    remaining_arguments = ["--config-name", _STORED_NAME]
    for argument in other_arguments:
        key, _, value = argument.partition("=")
        if key in ("experiment", *_PAIR_GROUPS):
            choices[key] = value.strip("'\"")
        else:
            remaining_arguments.append(argument)
    config_directories = [flags.config_dir] if flags.config_dir else []
    settings = _apply_choices(saved_settings, choices, config_directories)
    defaults = ["config", {"override experiment": None}, "_self_"]
    ConfigStore.instance().store(_STORED_NAME, {"defaults": defaults, **settings})
    remaining_arguments += [f"--config-dir={directory}" for directory in config_directories]
    return remaining_arguments + ([f"--cfg={flags.cfg}"] if flags.cfg else [])


def _reject_saved_run(path: Path) -> None:
    """Raise an InputError if ``path`` in ``--config-dir`` is a saved run, which Hydra ignores."""
    if not path.exists() and path.with_name("multirun.yaml").exists():  # a sweep's directory
        path = next(iter(sorted(path.parent.glob(f"*/{CONFIG_FILE}"))), path)
    if read_saved_settings(path) is not None:
        raise InputError(
            f"--config-dir only adds datasets and models, and {path} is a saved run. Rerun it "
            f"with: bttkm-run --config-path {shlex.quote(str(path.parent))} "
            f"--config-name {shlex.quote(path.stem)}"
        )


def _apply_choices(
    saved_settings: Settings, choices: dict[str, str], config_directories: Sequence[Path]
) -> Settings:
    """Return ``saved_settings`` with the ``dataset=`` and ``model=`` of ``choices`` applied.

    A top-level key that was at its default for the saved pair takes the new pair's default, so
    that Table 3-1 follows the pair. A key that the saved run lacks takes its default.
    """
    experiment = saved_settings["experiment"]
    saved_choices = {"experiment": experiment}
    for group in _PAIR_GROUPS:
        if isinstance(saved_settings.get(group), dict):
            saved_choices[group] = saved_settings[group].get("name")
    for group, name in choices.items():
        if group not in saved_choices or (group == "experiment" and name != experiment):
            raise InputError(f"{group}={name} does not apply to a saved experiment={experiment}")
        if "," in name:
            raise InputError(f"{group}={name}: a saved run takes one {group} at a time")
    if choices.items() <= saved_choices.items():
        try:
            return _compose_defaults(saved_choices, config_directories) | saved_settings
        except MissingConfigException:  # the saved settings do not need the user's config groups
            return saved_settings

    old_defaults = _compose_defaults(saved_choices, config_directories)
    settings = _compose_defaults(saved_choices | choices, config_directories)
    for key, value in saved_settings.items():
        is_replaced = key in choices and choices[key] != saved_choices[key]
        if not is_replaced and value != old_defaults.get(key):
            settings[key] = value
    return settings


def _compose_defaults(choices: dict[str, str], config_directories: Sequence[Path]) -> Settings:
    config = compose_choices(choices, config_directories)
    return cast(Settings, OmegaConf.to_container(config, resolve=True))
