"""The manual's example of a user's config directory."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run_command

PAGE = (Path(__file__).parents[2] / "docs/guides/experiments.md").read_text("utf-8")
COMMANDS = re.findall(r"^bttkm-run (--config-dir mine .*)", PAGE, re.MULTILINE)
IN_WORKERS = "--config-dir mine -m hydra/launcher=submitit_local dataset=my_table model=my_variant"


@pytest.fixture(autouse=True)
def config_directory(tmp_path, monkeypatch):
    for name, text in re.findall(r"```\w+\n# (mine/\S+)\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    area, age = np.random.default_rng(0).uniform(0, 1, (2, 150))
    houses = pd.DataFrame({"area": area, "age": age, "price": 10 * area * (2 - age)})
    houses.to_csv(tmp_path / "houses.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "mine")
    monkeypatch.setenv("PYTHONPATH", "mine", prepend=":")


@pytest.mark.parametrize(
    ("command", "row_count"), list(zip([*COMMANDS, IN_WORKERS], [2, 4, 2, 1], strict=True))
)
def test_the_commands_run_and_the_models_learn(command, row_count, tmp_path):
    errors = run_command(tmp_path / "run", *shlex.split(command))["rmse"]
    assert errors.nunique() == row_count
    assert errors.max() < 1.5  # the mean scores 4.7


def test_the_cache_follows_the_users_code(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "my_bases", raising=False)
    command = [*shlex.split(COMMANDS[0]), "splits=1", "cache=cache"]
    for edit, entry_count in (("", 1), ("", 1), ("WIDTH = 2\n", 2)):
        with (tmp_path / "mine/my_bases.py").open("a") as file:
            file.write(edit)
        run_command(tmp_path / "run", *command)
        assert len(list((tmp_path / "cache").iterdir())) == entry_count


def test_a_model_from_a_subdirectory_is_saved(tmp_path):
    (tmp_path / "mine/model/trees").mkdir()
    (tmp_path / "mine/model/forest.yaml").rename(tmp_path / "mine/model/trees/forest.yaml")
    command = "--config-dir mine dataset=my_table model=trees/forest splits=1 save_models=true"
    run_command(tmp_path / "run", *command.split())
    assert (tmp_path / "run/models/my_table-trees_forest-0.pkl").exists()
