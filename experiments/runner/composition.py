"""Composing configs from the package's ``conf/`` and the user's config directories."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig


def compose_config(*overrides: str, config_directories: Sequence[Path] = ()) -> DictConfig:
    """Compose the package's primary config with ``overrides``.

    ``config_directories`` are searched too when Hydra is not running yet.
    """
    with _initialize_hydra(config_directories) as search_overrides:
        return hydra.compose("config", [*overrides, *search_overrides])


def compose_choices(choices: dict[str, str], config_directories: Sequence[Path] = ()) -> DictConfig:
    """Compose the config of ``choices``, which maps a config group to the name of its option."""
    overrides = [f"{group}='{name}'" for group, name in choices.items()]
    # Outside a job, the configs cannot interpolate these names from Hydra's runtime.
    overrides += [
        f"{group}.name='{choices[group]}'" for group in ("dataset", "model") if group in choices
    ]
    return compose_config(*overrides, config_directories=config_directories)


def list_group_options(group: str) -> list[str]:
    """Return the names that ``group=`` accepts."""
    with _initialize_hydra() as search_overrides:
        loader = GlobalHydra.instance().config_loader()
        return loader.get_group_options(group, config_name="config", overrides=search_overrides)


@contextmanager
def _initialize_hydra(config_directories: Sequence[Path] = ()) -> Iterator[list[str]]:
    """Start Hydra unless it is running, and yield the overrides that restore its search path.

    It is not running in a launcher's worker, nor before the command line is parsed.
    """
    if GlobalHydra.instance().is_initialized():
        yield []
        return
    sources = HydraConfig.get().runtime.config_sources if HydraConfig.initialized() else []
    job_directories = [Path(source.path) for source in sources if source.schema == "file"]
    urls = [f"file://{path}" for path in [*config_directories, *job_directories] if path.is_dir()]
    with hydra.initialize_config_module("bttkm.conf", version_base="1.3"):
        yield [f"hydra.searchpath={urls}"]
