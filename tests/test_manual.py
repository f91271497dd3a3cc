"""The manual's examples run, and the files, headings and functions that it names exist."""

import re
import shlex
import subprocess
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import joblib
import pandas as pd
import pytest

from bttkm import cli
from bttkm.experiments import run

ROOT = Path(__file__).parents[1]
PAGE_PATHS = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
TEXT_BY_PAGE = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in PAGE_PATHS}
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
EXAMPLE_PAGES = [page for page, text in TEXT_BY_PAGE.items() if CODE_BLOCK.search(text)]


def run_experiment(arguments):
    """Run ``bttkm-run`` briefly, in one process. For a Slurm sweep, only compose its config."""
    if "--help" in arguments:
        with pytest.raises(SystemExit, match="0"):
            run.main(arguments)
    elif "hydra/launcher=submitit_slurm" in arguments:
        run.main([*(text for text in arguments if text != "-m" and "," not in text), "--cfg=hydra"])
    elif arguments[0].startswith("redraw="):
        run.main(arguments)
    else:
        run.main([*arguments, "splits=1", "max_iter=2", "n_jobs=1"])


def run_shell_line(line):
    """Run one line of a shell example in this process. A make target is only dry-run."""
    match shlex.split(line, comments=True):
        case ["make", *arguments]:
            subprocess.run(["make", "--dry-run", *arguments], cwd=ROOT, check=True)
        case ["bttkm", *arguments]:
            assert cli.main([re.sub("^bttkm/", f"{ROOT}/bttkm/", text) for text in arguments]) == 0
        case ["export", "PYTHONPATH=mine"] | ["bttkm-run", "--config-dir", "mine", *_]:
            pass  # tests/experiments/test_config_directory.py runs these, and checks their scores
        case ["bttkm-run", *arguments]:
            run_experiment(arguments)
        case _:
            pytest.fail(f"No runner for the command {line!r}")


def list_anchors(text):
    """Return the anchor that GitHub gives each heading of the Markdown ``text``."""
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", text), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def is_link_resolved(page_path, link):
    """Return whether the file and the heading of a relative ``link`` on ``page_path`` exist."""
    relative_path, _, anchor = link.partition("#")
    target_path = page_path.parent / relative_path if relative_path else page_path
    if not target_path.exists():
        return False
    return not anchor or anchor in list_anchors(target_path.read_text("utf-8"))


@pytest.mark.parametrize("page", EXAMPLE_PAGES)
def test_examples_run_in_page_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"area": range(30, 90), "price": range(150, 450, 5)}).to_csv(
        "houses.csv", index=False
    )
    namespace = {}
    with joblib.parallel_config(n_jobs=1):
        for language, code in CODE_BLOCK.findall(TEXT_BY_PAGE[page]):
            assert language in {"python", "sh", "yaml"}
            if language == "python":
                exec(code, namespace)
            elif language == "sh":
                for line in code.splitlines():
                    run_shell_line(line)


@pytest.mark.parametrize("page", TEXT_BY_PAGE)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!http)([^)]+)\)", TEXT_BY_PAGE[page])
    assert [link for link in links if not is_link_resolved(ROOT / page, link)] == []


def test_readme_links_to_every_page():
    readme = TEXT_BY_PAGE["README.md"]
    assert [page for page in TEXT_BY_PAGE if f"]({page})" not in readme] == ["README.md"]


def test_named_make_targets_and_experiments_exist():
    text = "\n".join(TEXT_BY_PAGE.values())
    targets = set(re.findall(r"`make (\w+)", text))
    subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True)
    experiment_names = {path.stem for path in (ROOT / "conf/experiment").glob("*.yaml")}
    assert set(re.findall(r"experiment=([a-z_]+)", text)) <= experiment_names
    reference = TEXT_BY_PAGE["docs/reference/command-line.md"]
    assert [name for name in experiment_names if f"`{name}`" not in reference] == []


def test_functions_named_in_method_page_exist():
    text = TEXT_BY_PAGE["docs/reference/method.md"]
    references = re.findall(r"`((?:rows\.|cores\.)?[a-z]+)\.(?!py)([\w.]+)`", text)
    assert len(references) > 10
    for module, name in references:
        assert callable(attrgetter(name)(import_module(f"bttkm.inference.{module}")))
