"""Every example in a docstring runs, and prints what it shows."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE_BY_DIRECTORY = {"bttkm": "bttkm", "experiments": "bttkm.experiments"}
MODULE_NAMES = [
    ".".join([package, *path.relative_to(ROOT / directory).with_suffix("").parts])
    for directory, package in PACKAGE_BY_DIRECTORY.items()
    for path in sorted((ROOT / directory).rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("module_name", [name.removesuffix(".__init__") for name in MODULE_NAMES])
def test_all_doctests_run_and_pass(module_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = import_module(module_name)
    results = doctest.testmod(module)
    assert not results.failed
    assert not results.skipped
    assert results.attempted >= Path(module.__file__).read_text("utf-8").count(">>> ")
