"""`bttkm explain`, `bttkm suggest`, and multiple targets in every command."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bttkm
from bttkm.cli import main

SMALL_MODEL_FLAGS = "--R-max 3 --M-max 4 --members 2 --max-iter 5 --jobs 1"
rng = np.random.default_rng(0)
TRIALS = pd.DataFrame({"speed": rng.uniform(-1, 1, 150), "base": rng.uniform(-1, 1, 150)})
TRIALS["alloy"] = rng.choice(["=steel", "brass", "$tin$"], 150)
TRIALS["lift"] = TRIALS["speed"] * (1 + 2 * TRIALS["base"]) + rng.normal(0, 0.05, 150)
TRIALS["drag"] = TRIALS["base"] - (TRIALS["alloy"] == "brass") + rng.normal(0, 0.05, 150)
INPUTS = ["speed", "base", "alloy"]


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TRIALS.to_csv("trials.csv", index=False)
    model = bttkm.BTTKMRegressor(R_max=2, M_max=6, max_iter=12, n_jobs=1, random_state=0)
    model.fit(TRIALS[INPUTS], TRIALS["lift"]).save("one.npz")

    def run_command(command, exit_status=0):
        assert main(command.split()) == exit_status
        return "".join(capsys.readouterr())

    return run_command


def test_multiple_targets_work_in_every_command(run_command, tmp_path):
    printed = run_command(
        f"fit trials.csv --target lift --target drag -o two.npz {SMALL_MODEL_FLAGS}"
    )
    assert "Strongest interaction: 'speed' with 'base'" in printed.split("Target 'drag'")[0]
    assert (tmp_path / "two.report.png").exists() and (tmp_path / "two.report.2.png").exists()
    model = bttkm.load("two.npz")
    assert list(model.feature_names_in_) == INPUTS

    run_command("predict two.npz trials.csv -o out.csv")
    assert_allclose(
        pd.read_csv("out.csv")[["lift_prediction", "drag_prediction"]], model.predict(TRIALS)
    )
    assert "Scores of 'drag' on 150 rows" in run_command("score two.npz trials.csv")
    assert run_command("score two.npz trials.csv --target drag --target lift") == run_command(
        "score two.npz trials.csv"
    )
    run_command("explain two.npz trials.csv --keep drag -o why.csv")
    explanations = pd.read_csv("why.csv")
    assert explanations["target"][:3].tolist() == ["lift", "drag", "lift"]
    assert_allclose(explanations["prediction"], model.predict(TRIALS).ravel())
    assert_allclose(explanations["drag"][::2], TRIALS["drag"])
    assert "--target must be one of" in run_command("suggest two.npz --goal min -o next.csv", 1)
    run_command("suggest two.npz --goal min --target drag -o next.csv")
    assert pd.read_csv("next.csv")["alloy"].tolist() == ["brass"]


def test_accepts_negative_bound_with_exponent(run_command):
    run_command("suggest one.npz --bounds speed -5e-1 -4e-1 -o next.csv")
    assert -0.5 <= pd.read_csv("next.csv")["speed"][0] <= -0.4
    assert "--levels takes an input and then" in run_command(
        "suggest one.npz --levels alloy -o a.csv", 1
    )


@pytest.mark.parametrize("name", ["out.csv.gz", "out.json"])
def test_rejects_output_suffix_of_another_format(run_command, name):
    assert "-o names a CSV file" in run_command(f"predict one.npz trials.csv -o {name}", 1)


def test_shapley_values_sum_to_prediction(run_command):
    TRIALS[:5].to_csv("few.csv", index=False)
    run_command("explain one.npz trials.csv --background few.csv -o why.csv")
    explanations, expected = (
        pd.read_csv("why.csv"),
        bttkm.load("one.npz").explain(TRIALS, TRIALS[:5]),
    )
    assert_allclose(explanations[INPUTS], expected.values, atol=1e-12)
    assert_allclose(
        explanations["base_"] + explanations[INPUTS].sum(axis=1), explanations["prediction"]
    )
    assert_allclose(explanations["speed_std"], expected.std[:, 0])


def test_suggest_respects_bounds(run_command):
    run_command("suggest one.npz -n 4 --bounds speed -0.5 0 --levels alloy =steel -o next.csv")
    points = pd.read_csv("next.csv")
    assert list(points) == INPUTS and points["speed"].between(-0.5, 0).all()
    assert points["alloy"].tolist() == ["'=steel"] * 4


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("suggest one.npz --bounds speed 1 0 -o next.csv", "low must not be above high"),
        ("suggest one.npz --bounds mass 0 1 -o next.csv", "no input 'mass'"),
        ("suggest one.npz -o one.npz", "would overwrite"),
        ("explain one.npz trials.csv -o trials.csv", "would overwrite"),
        ("fit trials.csv --target lift --target lift -o m.npz", "each target once"),
        ("fit trials.csv --target lift --target alloy -o m.npz", "Fit 'alloy' on its own"),
    ],
)
def test_invalid_input_prints_error(run_command, command, message):
    assert message in run_command(command, 1)
