import subprocess
import sys
from importlib.metadata import version

import pytest
from command_line import TOY_OVERRIDES, get_error_message, read_files, run_command
from omegaconf import OmegaConf

from bttkm.experiments.run import main
from bttkm.experiments.runner.outputs import MANIFEST_FILE, Manifest

SPEED_SIZES = ["budget=0", "n_train=50", "rows=[50]", "dims=[2]", "ranks=[2]", "features=[3]"]
OTHER_STUDIES_OFF = ["index_repeats=0", "explore_repeats=0", "search_repeats=0"]
TOY_RUNS = {
    "overflow": ["dims=[5]", "trials=1", "max_iter=2"],
    "rank_recovery": ["trials=1", "n_train=60", "max_iter=5"],
    "bayesian_als": ["trials=1", "samples=[1,2]", "snrs=[0]", "image_size=8"],
    "speed": ["parts=[scaling]", *SPEED_SIZES],
    "uci": ["dataset=yacht", *TOY_OVERRIDES],
    "thesis": ["datasets=[yacht]", "models=[btn,tkrr,bttkm]", *TOY_OVERRIDES],
    "compare": ["datasets=[yacht]", "models=[auto,gp]", *TOY_OVERRIDES, "splits=1"],
    "ordinary": ["datasets=[hitters]", "models=[gp,linear]"],
    "surrogate": ["functions=[branin]", "runs=[20]", *OTHER_STUDIES_OFF],
}


@pytest.mark.parametrize("experiment", TOY_RUNS)
def test_experiment_runs_at_toy_size_and_is_redrawn_identically(experiment, tmp_path, capsys):
    overrides = [f"experiment={experiment}", "hydra.output_subdir=null", *TOY_RUNS[experiment]]
    assert len(run_command(tmp_path, *overrides)) > 0
    config = OmegaConf.load(tmp_path / "config.yaml")
    assert config.experiment == experiment
    assert config.version == version("bttkm")
    assert {path.suffix for path in tmp_path.iterdir()} >= {".png", ".pdf"}
    assert str(tmp_path) in capsys.readouterr().out

    expected = read_files(tmp_path)
    assert not any(bytes(tmp_path) in content for content in expected.values())
    manifest = Manifest.read_from(tmp_path)
    assert manifest.digests.keys() == expected.keys() - {MANIFEST_FILE}
    for name in manifest.digests.keys() - manifest.data_files:
        (tmp_path / name).unlink()
    main([f"redraw={tmp_path}"])
    assert read_files(tmp_path) == expected


def test_prints_version(capsys):
    main(["--version"])
    assert capsys.readouterr().out == f"bttkm-run {version('bttkm')}\n"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("R_max=0", "R_max must be at least 1, not 0"),
        ("R_max=abc", "R_max: Value 'abc'"),
        ("R_max=2.5", "R_max: Value '2.5'"),
        ("a0=-1", "a0 must be a positive number, not -1"),
        ("tol=nan", "tol must be at least 0"),
        ("splits=null", "splits: "),
        ("n_jobs=0", "n_jobs must be"),
        ("Rmax=3", "'Rmax'"),
        ("+Rmax=3", "Rmax: "),
        ("model.bases=power", "'model.bases'"),
        ("+model.bases=power", "model.bases is not a setting"),
        ("model.prior=flat", "prior"),
        ("dataset=iris", "dataset must be one of adult, airfoil"),
        ("model=svm", "model must be one of auto, btn"),
        ("experiment=ucl", "experiment must be one of"),
        ("dataset=file", "needs dataset.path"),
        ("dataset=file dataset.path=absent.csv dataset.target=y", "absent.csv"),
        ("dataset=uci", "needs dataset.id"),
        ("dataset=uci dataset.id=294", "https://archive.ics.uci.edu/static/public/294/data.csv"),
        ("model.basis={_target_:no.such.thing}", "no.such.thing"),
        ("model.basis={regresion:power}", "basis"),
        ("model._target_=no.such.Model", "PYTHONPATH"),
        ("+model.R_max=2", "both set"),
        ("+dataset.target=y", "dataset.target is not a setting"),
        ("dataset=file dataset.path=données.csv", "\"dataset.path='données.csv'\""),
        ("experiment=thesis +only.svm=[yacht]", "not svm"),
        ("experiment=thesis only.gp=[yaght]", "not yaght"),
        ("experiment=compare task=regression", "there are none"),
        ("experiment=speed cache=cache_directory", "neither cache"),
        ("experiment=ordinary datasets=[iris]", "not iris"),
        ("redraw=absent R_max=2", "R_max"),
        ("experiment=ordinary roles=[test]", "roles must be one of"),
        ("experiment=ordinary roles=validation", "none of the selected tables"),
        ("R_max=3,5", "add -m"),
        ("experiment=compare datasets=[iris]", "datasets must be one of"),
        ("experiment=compare tables=[absent.csv]", "tables: no file matches"),
        ("-m dataset=yacht,iris", "dataset must be one of"),
        ("-m Rmax=3,5", "'Rmax'"),
        ("-m R_max=0,abc", "job 1: R_max: Value 'abc'"),
    ],
)
def test_invalid_value_gets_short_message_that_names_it(overrides, message, tmp_path):
    text = get_error_message(tmp_path, *overrides.split())
    assert message in text
    assert len(text.splitlines()) <= 3
    assert not (tmp_path / "results.csv").exists()


def test_help_loads_no_numerical_library():
    script = (
        "import atexit, sys; from bttkm.experiments.run import main;"
        "atexit.register(lambda: print({'numpy', 'pandas', 'matplotlib'} & set(sys.modules)));"
        "main(['--help'])"
    )
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "dataset: adult, airfoil" in process.stdout
    assert process.stdout.endswith("set()\n")
